// The files of /proc/PID that describe a process's state.
#include "fs/proc/files.hh"
#include "fs/proc/topology.hh"
#include "kernel/proc/targets.hh"
#include "kernel/time/units.hh"
#include "kernel/tty/terminal.hh"

namespace proc {
namespace {

// Linux's letter for the state, and then its name.
const char* state_of(const Subject& subject) {
  // A process has the state of its first thread, even while others live on.
  if (!subject.task || (!subject.is_thread && subject.task->tid != subject.process->pid())) {
    return "Z (zombie)";
  }
  if (subject.process->signals.stopped.load()) return "T (stopped)";
  return subject.task->state.load() == Task::State::kAsleep ? "S (sleeping)" : "R (running)";
}

int id_of(const Subject& subject) {
  return subject.is_thread ? subject.task->tid : subject.process->pid();
}

const char* name_of(const Subject& subject) {
  return subject.is_thread ? subject.task->name.data() : subject.process->name.data();
}

Usage usage_of(const Subject& subject) {
  return subject.is_thread ? subject.task->own_usage() : subject.process->own_usage();
}

unsigned threads_of(Process& process) { return std::max(process.threads.lock()->count, 1U); }

void print_job(TextSink& text, const Process& process) {
  Borrowed<ProcessGroup> group = process.group();
  Terminal* terminal = group ? group->session().terminal.load(acquire) : nullptr;
  text.print(" %d %d %d %u %d", process.parent_pid(), group ? group->id() : 0,
             group ? group->session().id() : 0, terminal ? terminal->device() : 0,
             terminal ? terminal->foreground_group() : -1);
}

void print_identity(TextSink& text, const Subject& subject) {
  Borrowed<const Credentials> credentials = subject.task ? credentials_of(*subject.task) : nullptr;
  auto print_ids = [&](const char* label, Credentials::Ids ids) {
    text.print("%s:\t%u\t%u\t%u\t%u\n", label, ids.real, ids.effective, ids.saved, ids.fs);
  };
  print_ids("Uid", credentials ? credentials->user : user_ids_of(*subject.process));
  if (!credentials) return;
  print_ids("Gid", credentials->group);
  text.append("Groups:\t");
  for (u32 group : credentials->extra_groups) text.print("%u ", group);
  text.print("\nCapInh:\t%016x\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\n", 0,
             credentials->permitted_capabilities(), credentials->capabilities(), kAllCapabilities);
  text.print("NoNewPrivs:\t%d\n", credentials->no_new_privileges);
}

void print_limit(TextSink& text, u64 limit) {
  if (limit == RLIM64_INFINITY) return text.print("%-20s ", "unlimited");
  text.print("%-20lu ", limit);
}

}  // namespace

// The comments give each group's field numbers, as proc(5) counts them.
void print_stat(TextSink& text, const Subject& subject) {
  Process& process = *subject.process;
  const Task* task = subject.task;
  AddressSpace* space = subject.space();
  Usage own = usage_of(subject), children = process.children_usage();
  int nice = task ? task->nice : 0;

  text.print("%d (%s) %c", id_of(subject), name_of(subject), *state_of(subject));  // 1-3
  print_job(text, process);                                                        // 4-8
  text.print(" 0 %lu %lu 0 0", own.page_faults, children.page_faults);             // 9-13
  for (const Usage& usage : {own, children}) {                                     // 14-17
    text.print(" %ld %ld", usage.user_time / kUserTick, usage.system_time / kUserTick);
  }
  text.print(" %d %d %u 0 %ld", PRIO_MAX + nice, nice, threads_of(process),  // 18-22
             process.start_time / kUserTick);
  text.print(" %lu %lu %lu 0 0 0 0 0", space ? space->mapped_pages() * kPageSize : 0,  // 23-30
             space ? space->resident_pages() : 0, process.limit(RLIMIT_RSS));
  for (SignalSet set : {task ? task->signals.queue.pending() : 0,  // 31-34
                        task ? task->signals.blocked.load() : 0, process.signals.actions.ignored(),
                        process.signals.actions.caught()}) {
    text.print(" %lu", set & INT32_MAX);
  }
  text.print(" 0 0 0 %d %u 0 %d", process.exit_signal, task ? task->core.load() : 0,  // 35-41
             task ? task->policy : 0);
  text.append(" 0 0 0 0 0 0 0 0 0 0 0\n");  // 42-52
}

void print_status(TextSink& text, const Subject& subject) {
  Process& process = *subject.process;
  const Task* task = subject.task;
  text.print("Name:\t%s\n", name_of(subject));
  if (const FsContext* context = task ? task->fs_context.get() : nullptr) {
    text.print("Umask:\t%04o\n", context->umask());
  }
  text.print("State:\t%s\nTgid:\t%d\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n", state_of(subject),
             process.pid(), id_of(subject), process.parent_pid());
  print_identity(text, subject);
  if (AddressSpace* space = subject.space()) {
    text.print("VmSize:\t%8lu kB\nVmRSS:\t%8lu kB\n", space->mapped_pages() * kPageSize / 1024,
               space->resident_pages() * kPageSize / 1024);
  }
  text.print("Threads:\t%u\n", threads_of(process));
  if (!task) return;

  text.print(
      "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\nSigCgt:\t%016lx\n",
      task->signals.queue.pending(), process.signals.queue.pending(), task->signals.blocked.load(),
      process.signals.actions.ignored(), process.signals.actions.caught());
  text.append("Cpus_allowed_list:\t");
  print_ranges(text, core_count(), [&](unsigned core) { return task->affinity.contains(core); });
  text.print("\nvoluntary_ctxt_switches:\t%lu\nnonvoluntary_ctxt_switches:\t%lu\n",
             task->usage.sleeps, task->usage.preemptions);
}

void print_limits(TextSink& text, const Subject& subject) {
  static constexpr std::array<std::pair<const char*, const char*>, RLIM_NLIMITS> kLabels = {{
      {"cpu time", "seconds"},
      {"file size", "bytes"},
      {"data size", "bytes"},
      {"stack size", "bytes"},
      {"core file size", "bytes"},
      {"resident set", "bytes"},
      {"processes", "processes"},
      {"open files", "files"},
      {"locked memory", "bytes"},
      {"address space", "bytes"},
      {"file locks", "locks"},
      {"pending signals", "signals"},
      {"msgqueue size", "bytes"},
      {"nice priority", ""},
      {"realtime priority", ""},
      {"realtime timeout", "us"},
  }};
  text.print("%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit", "Units");
  for (size_t resource = 0; resource < kLabels.size(); resource++) {
    text.print("Max %-21s ", kLabels[resource].first);
    print_limit(text, subject.process->limits[resource].rlim_cur);
    print_limit(text, subject.process->limits[resource].rlim_max);
    text.print("%-10s\n", kLabels[resource].second);
  }
}

void print_name(TextSink& text, const Subject& subject) { text.print("%s\n", name_of(subject)); }

Result<> store_name(std::string_view text, const Subject& subject) {
  if (subject.process != &current_task().process()) return Error(EINVAL);
  rename_task(*subject.task, text);
  return {};
}

}  // namespace proc
