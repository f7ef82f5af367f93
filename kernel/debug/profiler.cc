// Samples what the busy cores are doing, and prints it as folded stacks.
#include "kernel/debug/nmi_timer.hh"
#include "kernel/debug/recorder.hh"
#include "kernel/debug/reports.hh"
#include "kernel/sched/tick.hh"

namespace profiler {
namespace {

constinit Recorder recorder;
unsigned rate = kDefaultHertz;

void print_folded(TextSink& text, const StackTotals& row) {
  for (char character : std::string_view(row.stack.task_name.data()))
    text.print("%c", character > ' ' && character <= '~' && character != ';' ? character : '_');
  std::span places = row.stack.calls.places();
  if (places.empty()) text.append(";[user]");
  for (size_t depth = places.size(); depth-- > 0;)
    text.print(";%s", Backtrace::function_at(places[depth]));
  text.print(" %lu\n", row.events);
}

}  // namespace

bool wants(unsigned core) { return recorder.running() && next_tick(core) != kForever; }

void sample(const TrapFrame& frame) {
  const Thread* thread = running_thread.get();
  bool is_idle = !thread || thread->kind == Thread::Kind::kIdle;
  if (is_idle && takes_interrupts(frame)) return;  // halted
  Stack stack = {.calls = Backtrace::of(frame)};
  stack.calls.round_to_functions();
  std::string_view(is_idle ? "[idle]" : thread->name.data())
      .copy(stack.task_name.data(), stack.task_name.size() - 1);
  recorder.record(stack);
}

Result<> start(unsigned hertz) {
  if (hertz < kLowestHertz || hertz > kHighestHertz) return Error(EINVAL);
  TRY(recorder.start());
  nmi_timer::set_rate(rate = hertz);
  return {};
}

void stop() {
  recorder.stop();
  nmi_timer::set_rate(0);
}

Result<> print(TextSink& text) {
  Recorder::Report report = TRY(recorder.report());
  text.print("# profile at %u Hz\n", rate);
  for (const StackTotals& row : report.rows) print_folded(text, row);
  if (report.lost_events) text.print("[lost];[the tables were full] %lu\n", report.lost_events);
  text.append("# end of profile\n");
  return {};
}

}  // namespace profiler
