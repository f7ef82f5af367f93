// A terminal as the controlling terminal of a session.
#include "kernel/signal/signal.hh"
#include "kernel/task/hooks.hh"
#include "kernel/task/targets.hh"
#include "kernel/tty/terminal.hh"

void hang_up_session(Session& session) {
  // Acquire: pairs with adopt().
  if (Borrowed<Terminal> terminal = session.terminal.load(acquire)) terminal->leave(session);
}

static const Hook on_leader_exit(process_exit_hooks, [](Task& last) {
  Session& session = last.process().group()->session();
  if (session.id() == last.process().pid()) hang_up_session(session);
});

bool Terminal::controls(const Process& process) const {
  const Session& session = process.group()->session();
  return session.terminal.load(relaxed) == this && process.session_without_terminal != session.id();
}

void Terminal::signal_foreground(int signal) const {
  if (int group = foreground_group()) send_signal_to_group(group, signal);
}

// Stops a background job that reaches for its terminal. The call starts again when it continues.
Result<> Terminal::check_foreground(int signal) {
  Task& task = current_task();
  Borrowed<ProcessGroup> group = task.process().group();
  if (!controls(task.process()) || group->id() == foreground_group()) return {};
  if (blocks_or_ignores(task, signal)) return signal == SIGTTIN ? Error(EIO) : Result<>();
  if (group->is_orphaned()) return Error(EIO);
  send_signal_to_group(group->id(), signal);
  return Error(ERESTARTSYS);
}

Result<> Terminal::adopt(Process& leader, bool steal) {
  Borrowed<ProcessGroup> group = leader.group();
  Session& session = group->session();
  if (session.id() != leader.pid()) return Error(EPERM);

  Holding holding(lock_);
  if (session_.get() == &session) return {};
  Terminal* none = nullptr;
  if ((session_ && !steal) || !session.terminal.compare_exchange_strong(none, this)) {
    return Error(EPERM);
  }
  ref();
  if (session_) detach();
  session_ = Ref(session);
  leader.session_without_terminal = -1;
  set_foreground(Ref(*group));
  return {};
}

void Terminal::leave(Session& session) {
  Holding holding(lock_);
  if (session_.get() != &session) return;
  signal_foreground(SIGHUP);
  signal_foreground(SIGCONT);
  detach();
}

void Terminal::detach() {
  std::exchange(session_, nullptr)->terminal.store(nullptr, release);
  set_foreground(nullptr);
  unref();
}

void Terminal::set_foreground(Ref<ProcessGroup> group) {
  foreground_id_.store(group ? group->id() : 0, relaxed);
  foreground_ = std::move(group);
}

Result<> Terminal::choose_foreground(int group_id) {
  if (group_id < 0) return Error(EINVAL);
  const Process& caller = current_task().process();
  auto group = Ref<ProcessGroup>::upgrade(find_group(id_meant_by(caller, group_id)));

  Holding holding(lock_);
  if (!controls(caller)) return Error(ENOTTY);
  if (!group) return Error(ESRCH);
  if (&group->session() != session_.get()) return Error(EPERM);
  set_foreground(std::move(group));
  return {};
}
