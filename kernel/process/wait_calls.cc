// Collecting what children report. Waiting for one child touches only that child and the thread
// that made it.
#include <linux/wait.h>

#include "kernel/process/pidfd.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

constexpr int kSelectors = __WNOTHREAD | __WCLONE | __WALL;

struct Report {
  int pid = 0;  // zero if there is none
  int status = 0;
  u32 user = 0;
  ResourceUsage usage;
};

class Wait {
 public:
  Wait(Task& task, int options) : task_(task), options_(options) {}

  Result<Report> for_child(Borrowed<Process> borrowed) {
    Ref<Process> child = Ref<Process>::upgrade(borrowed);
    if (!child) return Error(ECHILD);
    return until_report(child->changed, [&] {
      child->with_parent([&](Task& parent, Task::Children& children) {
        if (listens_to(parent)) consider(*child, children);
      });
    });
  }

  // In any group, if none is named. As on Linux, the caller's own children come first. They are
  // searched again with the other threads', since one that is exiting may hand some over meanwhile.
  Result<Report> for_any(std::optional<int> group) {
    return until_report(task_.process().any_child_changed, [&] {
      bool is_listed_first = task_.tid == task_.process().pid();
      if (!is_listed_first) search(*task_.children.lock(), group);
      if (report_.pid) return;
      task_.process().for_each_thread([&](Task& thread) {
        if (!report_.pid && listens_to(thread)) search(*thread.children.lock(), group);
      });
    });
  }

 private:
  bool listens_to(const Task& parent) const {
    return options_ & __WNOTHREAD ? &parent == &task_ : &parent.process() == &task_.process();
  }

  void search(Task::Children& children, std::optional<int> group) {
    auto visit = [&](Process& child) {
      if (!group || child.group()->id() == *group) consider(child, children);
    };
    for (Process* child = children.reporting.front(); child;
         child = children.reporting.after(child)) {
      visit(*child);
      if (report_.pid) return;
    }
    for (Process& child : children.list) {
      if (has_candidates_) return;
      visit(child);
    }
  }

  int option_for(const Process& child) const {
    if (child.is_zombie()) return WEXITED;
    return *child.report == kContinuedStatus ? WCONTINUED : WSTOPPED;
  }

  void consider(Process& child, Task::Children& children) {
    bool is_clone = child.exit_signal != SIGCHLD;
    if (!(options_ & __WALL) && is_clone != ((options_ & __WCLONE) != 0)) return;
    if (child.is_zombie() && !(options_ & WEXITED)) return;
    has_candidates_ = true;
    if (!child.report || !(options_ & option_for(child))) return;

    found_ = &child;
    report_.pid = child.pid();
    report_.status = *child.report;
    if (child.is_zombie()) report_.usage = child.total_usage;
    if (options_ & WNOWAIT) return;
    if (!child.is_zombie()) return children.set_report(child, std::nullopt);
    children.reaped += report_.usage;
    children.reap(child);
  }

  Result<Report> until_report(WaitQueue& queue, auto look) {
    auto done = [&] {
      has_candidates_ = false;
      look();
      return report_.pid || !has_candidates_ || options_ & WNOHANG;
    };
    if (!done()) TRY(queue.wait(done));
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
  bool has_candidates_ = false;
  Process* found_ = nullptr;  // borrowed
  Report report_;
};

Result<Report> collect(Task& task, int kind, int id, int options) {
  constexpr int kEvents = WEXITED | WSTOPPED | WCONTINUED;
  if (options & ~(kEvents | WNOHANG | WNOWAIT | kSelectors) || !(options & kEvents))
    return Error(EINVAL);

  Wait wait(task, options);
  if (kind == P_ALL) return wait.for_any(std::nullopt);
  if (kind == P_PID && id > 0) return wait.for_child(find_process(id));
  if (kind == P_PGID && id >= 0) return wait.for_any(id ? id : task.process().group()->id());
  if (kind != P_PIDFD || id < 0) return Error(EINVAL);

  Borrowed<ProcessFile> file = TRY(ProcessFile::at(task, id));
  bool must_not_sleep = file->nonblocking() && !(options & WNOHANG);
  Report report =
      TRY(Wait(task, options | (must_not_sleep ? WNOHANG : 0)).for_child(file->process().take()));
  if (must_not_sleep && !report.pid) return Error(EAGAIN);
  return report;
}

// Writes only the fields that waitid defines.
Result<> describe(const Report& report, UserOut<siginfo_t> out) {
  siginfo_t info = report.pid ? describe_status(SIGCHLD, report.status) : blank_signal(0, 0);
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
  if (pid < -1) group = -pid;
  if (pid == 0) group = task.process().group()->id();

  Wait wait(task, options | WEXITED);
  Report report = TRY(pid > 0 ? wait.for_child(find_process(pid)) : wait.for_any(group));
  if (!report.pid) return 0;
  TRY(status.store_unless_null(report.status));
  if (usage) TRY(usage.store(report.usage.as_rusage()));
  return report.pid;
}

SYSCALL(waitid, int kind, int id, UserOut<siginfo_t> out, int options, UserOut<rusage> usage) {
  Result<Report> report = collect(task, kind, id, options);
  if (usage && report->pid) TRY(usage.store(report->usage.as_rusage()));
  if (out) TRY(describe(*report, out));  // as on Linux, even after a failure
  TRY(report);
  return 0;
}
