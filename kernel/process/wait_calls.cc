// Collecting what children report. Waiting for one child touches only that child, and a call that
// finds nothing to collect writes nothing of any child's.
#include <linux/wait.h>

#include "kernel/process/exit.hh"
#include "kernel/process/pidfd.hh"
#include "kernel/ptrace/reports.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/reporting.hh"
#include "kernel/task/targets.hh"

namespace {

constexpr int kSelectors = __WNOTHREAD | __WCLONE | __WALL;

struct Report {
  int pid = 0;  // zero if there is none
  int status = 0;
  u32 user = 0;
  bool is_for_tracer = false;
  ResourceUsage usage;
};

class Wait {
 public:
  Wait(Task& task, int options, bool wants_usage)
      : task_(task), options_(options), wants_usage_(wants_usage) {}

  // A tracer may name any thread that it traces.
  Result<Report> for_id(int id) {
    if (!task_.process().reports.tracer.borrow()) [[likely]]
      return for_child(find_process(id));
    id_ = id = id_from_caller(id);
    return until_report(
        task_.process().any_child_changed, [] { return true; },
        [&] {
          if (Borrowed<Process> child = find_process(id)) consider(*child);
        });
  }

  Result<Report> for_child(Borrowed<Process> borrowed) {
    if (!borrowed) return Error(ECHILD);
    Process& child = *borrowed;
    id_ = child.pid();
    Ref<Process> held;
    auto hold = [&] { return static_cast<bool>(held = Ref<Process>::upgrade(borrowed)); };
    return until_report(child.changed, hold, [&] { consider(child); });
  }

  // In any group, if none is named.
  Result<Report> for_any(std::optional<int> group) {
    group_ = group;
    return until_report(
        task_.process().any_child_changed, [] { return true; },
        [&] {
          look_for_report();
          if (!report_.pid && !has_candidates_) look_for_candidate();
        });
  }

 private:
  static int option_for(int status) {
    if (status == kContinuedStatus) return WCONTINUED;
    return (status & 0xff) == kStoppedStatus ? WSTOPPED : WEXITED;
  }

  bool listens_to(const Task& parent) const {
    return options_ & __WNOTHREAD ? &parent == &task_ : &parent.process() == &task_.process();
  }

  // Without the child's family lock, these two give an answer that was true a moment ago.
  bool is_candidate(const Process& child) const {
    const Task* parent = child.parent_thread.load(acquire);  // pairs with Children::append()
    if (!parent || !listens_to(*parent) || child.is_reaped()) return false;
    bool is_clone = child.exit_signal != SIGCHLD;
    if (!(options_ & __WALL) && is_clone != ((options_ & __WCLONE) != 0)) return false;
    return (options_ & WEXITED || !child.is_zombie()) &&
           (!group_ || child.group()->id() == *group_);
  }
  bool has_news(const Process& child) const {
    int status = child.report.load();
    if (status == Process::kNoReport) return false;
    int option = option_for(status);
    return options_ & option && (option != WSTOPPED || !traces(task_.process(), child));
  }

  void finish_reaping(Process& child) {
    task_.has_reaped = true;
    task_.children.lock()->reaped += report_.usage;
    unlink_reaped(child);
  }

  [[gnu::noinline]] void look_at_tracees() {
    int own_init = id_from_caller(1);  // a tracee, unlike a child, may be that
    TraceReport found = collect_from_tracees(task_, {id_, group_, options_});
    has_candidates_ = found.has_candidates;
    if (!found.id) return;
    report_.pid = found.id == own_init ? 1 : found.id, report_.status = found.status,
    report_.user = found.user;
    report_.is_for_tracer = true;
    Process& process = *found.process;
    if (process.is_zombie()) {
      report_.usage = process.total_usage;
    } else if (wants_usage_) {
      (report_.usage = process.own_usage()) += process.children_usage();
    }
    if (!found.releases_process) return;
    if (process.parent().get() != &task_.process()) return announce_end(process, found.status);
    {
      Holding holding(process.family_lock);
      reap(process);
    }
    process.changed.wake_all();
    task_.process().any_child_changed.wake_all();
    finish_reaping(process);
  }

  void consider(Process& child) {
    if (!is_candidate(child)) return;
    if (!has_news(child)) {
      has_candidates_ = true;
    } else if (collect(child)) {
      finish_reaping(child);
    }
  }

  // Returns whether it has reaped the child.
  bool collect(Process& child) {
    Holding holding(child.family_lock);
    if (!is_candidate(child)) return false;
    has_candidates_ = true;
    if (!has_news(child)) return false;

    found_ = &child;
    report_.pid = child.pid();
    report_.status = child.report.load(relaxed);
    if (child.is_zombie()) report_.usage = child.total_usage;
    if (options_ & WNOWAIT) return false;
    child.is_zombie() ? reap(child) : child.set_report(Process::kNoReport);
    return child.is_zombie();
  }

  // Null if it has ended. Acquire: pairs with TaskBuilder::publish_process().
  Task* first_thread() const { return task_.process().id.task.load(acquire); }

  // As on Linux, the caller's own children come first, and then the first thread's. If the eldest
  // of those has a report, no other child matters.
  void look_for_report() {
    Process* eldest = task_.eldest_child.load(acquire);  // pairs with Children::append()
    if (Task* first = first_thread(); !eldest && first) eldest = first->eldest_child.load(acquire);
    if (eldest) consider(*eldest);

    auto is_wanted = [&](ChildLink& link) {
      return has_news(static_cast<Process&>(link)) && is_candidate(static_cast<Process&>(link));
    };
    while (!report_.pid) {
      ChildLink* child = task_.process().reports.find(task_.start_time, is_wanted);
      if (!child) return;
      consider(static_cast<Process&>(*child));
    }
  }

  // The first thread is searched again with the others, since they may hand children over
  // meanwhile.
  void look_for_candidate() {
    auto search = [&](Task& thread) {
      if (has_candidates_ || !listens_to(thread) || !thread.eldest_child.load()) return;
      auto children = thread.children.lock();
      for (ChildLink& child : children->list) {
        if ((has_candidates_ = is_candidate(static_cast<Process&>(child)))) return;
      }
    };
    Task* first = first_thread();
    if (first) search(*first);
    if (!has_candidates_ && (!first || task_.process().reports.has_later_parents()))
      task_.process().for_each_thread(search);
  }

  // hold() keeps the queue alive for a sleep, and fails if its child has gone.
  Result<Report> until_report(WaitQueue& queue, auto hold, auto look) {
    auto done = [&] {
      has_candidates_ = false;
      if (task_.process().reports.tracer.borrow()) [[unlikely]]
        look_at_tracees();
      if (!report_.pid) look();
      return report_.pid || !has_candidates_ || options_ & WNOHANG;
    };
    if (!done()) TRY(hold() ? queue.wait(done) : Error(ECHILD));
    if (!has_candidates_) return Error(ECHILD);
    if (!found_) return report_;

    // The child signals its parent before it lets go of this lock.
    if (SpinLock& lock = found_->signals.job_lock; lock.held()) Holding waited(lock);
    report_.user = user_ids_of(*found_).real;
    if (!found_->is_zombie()) (report_.usage = found_->own_usage()) += found_->children_usage();
    return report_;
  }

  Task& task_;
  int options_;
  bool wants_usage_;
  int id_ = 0;  // if one is named
  std::optional<int> group_;
  bool has_candidates_ = false;
  Process* found_ = nullptr;  // borrowed
  Report report_;
};

Result<Report> collect(Task& task, int kind, int id, int options, bool wants_usage) {
  constexpr int kEvents = WEXITED | WSTOPPED | WCONTINUED;
  if (options & ~(kEvents | WNOHANG | WNOWAIT | kSelectors) || !(options & kEvents))
    return Error(EINVAL);

  Wait wait(task, options, wants_usage);
  if (kind == P_ALL) return wait.for_any(std::nullopt);
  if (kind == P_PID && id > 0) return wait.for_id(id);
  if (kind == P_PGID && id >= 0)
    return wait.for_any(id ? id_from_caller(id) : task.process().group()->id());
  if (kind != P_PIDFD || id < 0) return Error(EINVAL);

  Borrowed<ProcessFile> file = TRY(ProcessFile::at(task, id));
  bool must_not_sleep = file->nonblocking() && !(options & WNOHANG);
  Report report = TRY(Wait(task, options | (must_not_sleep ? WNOHANG : 0), wants_usage)
                          .for_child(file->process().take()));
  if (must_not_sleep && !report.pid) return Error(EAGAIN);
  return report;
}

// Writes only the fields that waitid defines.
Result<> describe(const Report& report, UserOut<siginfo_t> out) {
  siginfo_t info = report.pid ? describe_status(SIGCHLD, report.status) : blank_signal(0, 0);
  if (report.is_for_tracer && info.si_code == CLD_STOPPED)
    info.si_code = CLD_TRAPPED, info.si_status = report.status >> 8;
  if (!is_user_range(out.address(), sizeof info)) return Error(EFAULT);
  using Fields = std::array<int, 3>;
  TRY(UserOut<Fields>(out.address()).store({info.si_signo, 0, info.si_code}));
  return UserOut<Fields>(out.address() + offsetof(siginfo_t, si_pid))
      .store({report.pid, static_cast<int>(report.user), info.si_status});
}

}  // namespace

SYSCALL(wait4, int pid, UserOut<int> status, int options, UserOut<rusage> usage) {
  if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | kSelectors)) return Error(EINVAL);
  if (pid == INT32_MIN) return Error(ESRCH);
  std::optional<int> group;
  if (pid < -1) group = id_from_caller(-pid);
  if (pid == 0) group = task.process().group()->id();

  bool can_report = can_report_to(task, status) && can_report_to(task, usage);
  Wait wait(task, options | WEXITED | (can_report ? 0 : WNOWAIT), static_cast<bool>(usage));
  Report report = TRY(pid > 0 ? wait.for_id(pid) : wait.for_any(group));
  if (!report.pid) return 0;
  if (!can_report) return Error(EFAULT);
  TRY(status.store_unless_null(report.status));
  if (usage) TRY(usage.store(report.usage.as_rusage()));
  return report.pid;
}

SYSCALL(waitid, int kind, int id, UserOut<siginfo_t> out, int options, UserOut<rusage> usage) {
  bool can_report = can_report_to(task, out) && can_report_to(task, usage);
  Result<Report> report =
      collect(task, kind, id, options | (can_report ? 0 : WNOWAIT), static_cast<bool>(usage));
  if (report->pid && !can_report) return Error(EFAULT);
  if (usage && report->pid) TRY(usage.store(report->usage.as_rusage()));
  if (out) TRY(describe(*report, out));  // as on Linux, even after a failure
  TRY(report);
  return 0;
}
