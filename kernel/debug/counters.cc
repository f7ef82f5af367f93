// The table of what each core has done.
#include "kernel/arch/cpu/counters.hh"

#include "kernel/debug/reports.hh"
#include "kernel/sched/scheduler.hh"

namespace counters {
namespace {

constexpr std::array kHeadings = {"syscalls", "faults",  "timer",  "wakeups", "flushes",
                                  "devices",  "nmis",    "shot",   "moved",   "pool",
                                  "tlb",      "invlpg",  "cr3",    "msr",     "ipis",
                                  "switches", "user_ms", "sys_ms", "idle_ms"};
using Row = std::array<u64, kHeadings.size()>;

PER_CORE PerCore<Row> at_start, at_stop;
std::atomic<bool> stopped;

Row row_now(unsigned core) {
  CoreTimes times = core_times(core);
  std::array<u64, 4> scheduling = {times.context_switches, u64(times.user / kMillisecond),
                                   u64(times.system / kMillisecond),
                                   u64(times.idle / kMillisecond)};
  static_assert(std::to_underlying(Event::kEnd) + scheduling.size() == kHeadings.size());
  Row row;
  for (size_t event = 0; event < event_counts.size(); event++)
    row[event] = count_of(Event(event), core);
  std::ranges::copy(scheduling, &row[event_counts.size()]);
  return row;
}

void print_row(TextSink& text, const Row& row) {
  for (size_t column = 0; column < row.size(); column++) {
    is_counted(Event(column)) ? text.print(" %8ld", row[column]) : text.print(" %8s", "-");
  }
  text.append("\n");
}

}  // namespace

Result<> start() {
  for (unsigned core = 0; core < core_count(); core++) at_start.on(core) = row_now(core);
  stopped = false;
  return {};
}

void stop() {
  if (stopped) return;
  for (unsigned core = 0; core < core_count(); core++) at_stop.on(core) = row_now(core);
  stopped = true;
}

Result<> print(TextSink& text) {
  text.append("core");
  for (const char* heading : kHeadings) text.print(" %8s", heading);
  text.append("\n");
  Row sum{};
  for (unsigned core = 0; core < core_count(); core++) {
    Row row = stopped ? at_stop.on(core) : row_now(core);
    for (size_t column = 0; column < row.size(); column++)
      sum[column] += row[column] -= at_start.on(core)[column];
    text.print("%4u", core);
    print_row(text, row);
  }
  text.append(" all");
  print_row(text, sum);
  return {};
}

}  // namespace counters
