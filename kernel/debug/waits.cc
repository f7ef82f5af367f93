// Where cores spin, and for how long.
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/debug/recorder.hh"
#include "kernel/debug/reports.hh"
#include "kernel/sync/wait_statistics.hh"
#include "kernel/time/calibration.hh"

namespace {

constexpr unsigned kDepth = 4;
constinit Recorder recorder;

u64 microseconds(u64 cycles) { return cycles / (timestamp_hertz() / 1'000'000); }

struct Wait {
  StackTotals* totals;
  u64 start;
};
PER_CORE PerCore<Wait> current_wait;

// The slow part comes first, while the core has to wait anyway, and not once it holds the lock.
void begin_wait() {
  if (!recorder.running()) return;
  current_wait->start = cpu::timestamp();
  Stack stack = {.calls = Backtrace::of_caller()};
  stack.calls.keep_innermost(kDepth);
  current_wait->totals = recorder.record(stack);
}

void end_wait() {
  auto [totals, start] = std::exchange(*current_wait, {});
  if (!totals) return;
  u64 cycles = cpu::timestamp() - start;
  totals->cycles += cycles;
  totals->longest = std::max(totals->longest, cycles);
}

const Hook on_begin(spin_begin_hooks, begin_wait), on_end(spin_end_hooks, end_wait);

}  // namespace

namespace waits {

Result<> start() { return kStatistics ? recorder.start() : Error(EOPNOTSUPP); }
void stop() { recorder.stop(); }

Result<> print(TextSink& text) {
  if (!kStatistics) {
    text.append("This kernel keeps no lock statistics: build it with STATS=1.\n");
    return {};
  }
  Recorder::Report report = TRY(recorder.report());
  std::ranges::sort(report.rows, std::ranges::greater(), &StackTotals::cycles);
  for (const StackTotals& row : report.rows) {
    text.print("%lu waits, %lu us in all, %lu us at most, in\n", row.events,
               microseconds(row.cycles), microseconds(row.longest));
    row.stack.calls.print(text);
  }
  if (report.lost_events) text.print("%lu waits elsewhere\n", report.lost_events);
  if (report.rows.empty()) text.append("No core has waited.\n");
  return {};
}

}  // namespace waits
