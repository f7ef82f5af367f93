// The files of /proc/PID that count what a process has done.
#include "fs/procfs/files.hh"
#include "kernel/log/backtrace.hh"
#include "kernel/time/units.hh"
#include "kernel/tty/terminal.hh"

namespace proc {
namespace {

ResourceUsage usage_of(const Subject& subject) {
  return subject.is_thread ? subject.task->own_usage() : subject.process->own_usage();
}

bool shows_sleep(const Subject& subject) {
  return subject.task && subject.task->state.load() == Task::State::kAsleep &&
         subject.check_access();
}

// Linux does not export its names for these.
u32 flags_of(const Subject& subject) {
  constexpr u32 kExiting = 0x4, kForkedWithoutExec = 0x40, kRandomized = 0x40'0000;
  return (!subject.task || subject.task->exiting.load(relaxed) ? kExiting : 0) |
         (subject.process->has_execed && !subject.is_later_thread() ? 0 : kForkedWithoutExec) |
         (subject.space() && subject.space()->image.is_random ? kRandomized : 0);
}

int exit_status_of(const Process& process) {
  return process.is_zombie() ? std::max(process.report.load(relaxed), 0) : 0;
}

void print_job(TextSink& text, const Subject& subject) {
  const Process& process = *subject.process;
  Borrowed<ProcessGroup> group = process.group();
  Terminal* terminal = group ? group->session().terminal.load(acquire) : nullptr;
  text.print(" %d %d %d %u %d", subject.shown(process.parent_pid()),
             group ? subject.shown(group->id()) : 0,
             group ? subject.shown(group->session().id()) : 0, terminal ? terminal->device() : 0,
             terminal ? subject.shown(terminal->foreground_group()) : -1);
}

void print_numbers(TextSink& text, std::initializer_list<u64> numbers) {
  for (u64 number : numbers) text.print(" %lu", number);
}

}  // namespace

// The comments give each group's field numbers, as proc(5) counts them.
void print_stat(TextSink& text, const Subject& subject) {
  Process& process = *subject.process;
  const Task* task = subject.remains();
  AddressSpace* space = subject.space();
  AddressSpace* open_space = *subject.private_space();
  ResourceUsage own = usage_of(subject), children = process.children_usage();
  int nice = task ? task->nice : 0;
  int priority = task && task->is_real_time() ? -1 - task->rank : PRIO_MAX + nice;
  // Addresses would tell another user where to aim.
  const AddressSpace::Image hidden = {.code = {space != nullptr, space != nullptr}};
  const AddressSpace::Image& image = open_space ? open_space->image : hidden;

  text.print("%d (%s) %c", subject.shown(subject.number()), subject.name(),
             *subject.state());                                                           // 1-3
  print_job(text, subject);                                                               // 4-8
  print_numbers(text, {flags_of(subject), own.page_faults, children.page_faults, 0, 0});  // 9-13
  for (const ResourceUsage& usage : {own, children}) {                                    // 14-17
    text.print(" %ld %ld", usage.user_time / kUserTick, usage.system_time / kUserTick);
  }
  text.print(" %d %d %u 0 %ld", priority, nice, subject.threads(),  // 18-22
             (subject.is_later_thread() ? task->start_time : process.start_time) / kUserTick);
  print_numbers(
      text, {space ? space->mapped_pages() * kPageSize : 0,  // 23-25
             space ? space->resident_pages() + space->file_pages() : 0, process.limit(RLIMIT_RSS)});
  print_numbers(text, {image.code.first, image.code.end, image.stack_pointer, 0, 0});  // 26-30
  for (SignalSet set : {task ? task->signals.queue.pending() : 0,                      // 31-34
                        task ? task->signals.blocked.load() : 0, process.signals.actions.ignored(),
                        process.signals.actions.caught()}) {
    text.print(" %lu", set & INT32_MAX);
  }
  text.print(" %d 0 0 %d",
             shows_sleep(subject) && (subject.is_thread || subject.threads() == 1),  // 35-38
             subject.is_later_thread() ? -1 : process.exit_signal);
  text.print(" %u %d %d 0 0 0", task ? task->core.load() : 0, task ? task->own_rank : 0,  // 39-44
             task ? task->policy : 0);
  print_numbers(
      text, {image.data.first, image.data.end, open_space ? open_space->heap().start : 0,  // 45-51
             image.arguments, image.environment, image.environment, image.environment_end});
  text.print(" %d\n", subject.check_access() ? exit_status_of(process) : 0);  // 52
}

void print_wait_channel(TextSink& text, const Subject& subject) {
  text.append(shows_sleep(subject) ? Backtrace::caller_named(subject.task->wait_channel) : "0");
}

// A process's figures include those of the children that it has reaped. No file is on a disk.
Result<> print_transfers(TextSink& text, const Subject& subject) {
  TRY(subject.check_access());
  ResourceUsage usage = usage_of(subject);
  if (!subject.is_thread) usage += subject.process->children_usage();
  text.print("rchar: %lu\nwchar: %lu\nsyscr: %lu\nsyscw: %lu\n", usage.reads.bytes,
             usage.writes.bytes, usage.reads.calls, usage.writes.calls);
  text.append("read_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
  return {};
}

}  // namespace proc
