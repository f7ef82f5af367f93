// Running a new program: in place of the caller's, or in a new process.
#include <linux/limits.h>

#include "fs/names/open.hh"
#include "kernel/exec/loader.hh"
#include "kernel/fork/task_builder.hh"
#include "kernel/lib/format.hh"
#include "kernel/process/exit.hh"
#include "kernel/process/groups.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/seccomp/filters.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"

namespace {

Result<LoadedProgram> load_with_vectors(const Task& task, const ProgramPath& where,
                                        UserIn<u64> argv, UserIn<u64> envp) {
  Executable file = TRY(find_program(task, where));
  Arguments arguments(task.process().limit(RLIMIT_STACK));
  TRY(arguments.read(argv, envp));
  LoadedProgram program = TRY(load_program(task, std::move(file), where, arguments));
  program.space->image.refuses_huge_pages = current_task().space().image.refuses_huge_pages;
  return program;
}

Result<long> execute(Task& task, const ProgramPath& where, UserIn<u64> argv, UserIn<u64> envp) {
  if (task.exceeded_task_limit && task.charge().exceeds(task.process().limit(RLIMIT_NPROC)))
    return Error(EAGAIN);
  task.exceeded_task_limit = false;
  LoadedProgram program = TRY(load_with_vectors(task, where, argv, envp));
  task.process().threads.settle_references();
  // A table that another process shares must be copied, and that may fail, so it comes first.
  bool has_threads = task.process().threads.lock()->count > 1;
  Ref<FdTable> fds = task.fds().unique() ? nullptr : TRY(task.fds().copy_inheritable());
  // Nor may another process move a set-ID program to a directory of its choosing.
  Ref<FsContext> context = program.identity.is_secure ? TRY(task.fs().copy()) : nullptr;
  int former_id = task.tid;
  bool gains_rights = program.identity.gains_rights;
  TRY(end_other_threads(task));
  if (task.issuer) issuer_end_hooks.call(task);
  if (context) task.fs_context = std::move(context);

  if (!fds || (has_threads && task.fds().unique())) {
    task.fds().close_on_exec();
  } else {
    task.fd_table = std::move(fds);
  }
  task.note_memory();
  finish_with_space(task);
  bool leaves_work = task.space().unique() && task.space().is_slow_to_free();
  AddressSpace::deactivate();
  install_program(task, std::move(program), where.path.empty() ? where.public_name : where.path);
  task.space().activate();
  task.context.set_current_bases({});
  fpu::restore(fpu::initial_state());
  if (leaves_work) flush_own_work();
  request_attention();
  if (gains_rights) {
    // It cannot keep an identity that was chosen before a tracer came, or another thread's filter.
    std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with Tracee::link()
    if (has_unprivileged_tracer(task) || forgoes_new_privileges(task)) exit_process(task, SIGKILL);
  }
  if (task.is_traced()) stop_after_exec(task, former_id);
  return 0;
}

Result<std::string_view> read_path(u64 address, PathBuffer& buffer) {
  return with_retry([&] { return UserString(address).read_string(buffer); });
}

// Carries out spawn's file actions. The child starts with only the descriptors that survive exec,
// so one that does not is looked up in the parent, unless an earlier action has closed it.
class FileActions {
 public:
  FileActions(Task& child, const Task& parent, UserIn<abel_spawn_action> actions)
      : child_(child), parent_(parent), actions_(actions) {}

  Result<> run(u32 count) {
    for (; done_ < count; done_++)
      TRY(apply(TRY(with_retry([&] { return (actions_ + done_).load(); }))));
    if (opened_close_on_exec_) child_.fds().close_on_exec();
    return {};
  }

 private:
  Result<Borrowed<File>> file_at(int fd) const {
    if (auto file = child_.fds().get_any(fd)) return file;
    for (u32 index = 0; index < done_; index++) {
      abel_spawn_action earlier = TRY((actions_ + index).load());
      if (earlier.kind == ABEL_SPAWN_CLOSE && earlier.fd == fd) return Error(EBADF);
    }
    return parent_.fds().get_any(fd);
  }

  PathWalk walk() const { return {child_.fs(), child_.credentials()}; }

  Result<> change_directory(Result<DirectoryPath> found) {
    child_.fs().set_working_directory(TRY(found));
    return {};
  }

  Result<> install(int fd, Ref<File> file, bool close_on_exec) {
    if (!file) return Error(EBADF);
    opened_close_on_exec_ |= close_on_exec;
    return with_retry([&] {
      return child_.fds().install_at(fd, file, close_on_exec,
                                     child_.process().limit(RLIMIT_NOFILE));
    });
  }

  [[gnu::noinline]] Result<> apply_with_path(const abel_spawn_action& action) {
    PathBuffer buffer;
    std::string_view path = TRY(read_path(reinterpret_cast<u64>(action.path), buffer));
    if (action.kind == ABEL_SPAWN_CHDIR)
      return with_retry([&] { return change_directory(walk().find_directory(path)); });
    Ref<File> file =
        TRY(with_retry([&] { return open_file(walk(), path, action.flags, action.mode); }));
    return install(action.fd, std::move(file), action.flags & O_CLOEXEC);
  }

  Result<> apply(const abel_spawn_action& action) {
    switch (action.kind) {
      case ABEL_SPAWN_CLOSE: static_cast<void>(child_.fds().close(action.fd)); return {};
      case ABEL_SPAWN_DUP2:
        return install(action.fd,
                       Ref<File>::upgrade(TRY(with_retry([&] { return file_at(action.source); }))),
                       false);
      case ABEL_SPAWN_OPEN:
      case ABEL_SPAWN_CHDIR: return apply_with_path(action);
      case ABEL_SPAWN_FCHDIR: {
        File& file = *TRY(with_retry([&] { return file_at(action.fd); }));
        return change_directory(searchable(directory_of(file), child_.credentials()));
      }
      default: return Error(EINVAL);
    }
  }

  Task& child_;
  const Task& parent_;
  UserIn<abel_spawn_action> actions_;
  u32 done_ = 0;
  bool opened_close_on_exec_ = false;
};

Result<> apply_attributes(Task& child, const abel_spawn& request) {
  Process& process = child.process();
  if (request.flags & ABEL_SPAWN_SETSID) TRY(lead_new_group(process, nullptr));
  if (request.flags & ABEL_SPAWN_SETPGROUP) TRY(join_group(process, request.process_group));
  if (request.flags & ABEL_SPAWN_SETSIGDEF)
    restore_default_actions(process, request.default_signals);
  if (request.flags & ABEL_SPAWN_SETSIGMASK) set_signal_mask(child, request.signal_mask);
  if (request.flags & ABEL_SPAWN_RESETIDS) {
    Ref<Credentials> identity = TRY(child.credentials().copy());
    u32 real = identity->user.real;
    identity->set_user({real, real, identity->user.saved, real});
    identity->group.effective = identity->group.fs = identity->group.real;
    child.identity = std::move(identity);
  }
  return {};
}

Result<> prepare_child(TaskBuilder& child, Task& parent, const abel_spawn& request) {
  TRY(child.create_process(parent, SIGCHLD));
  child->fd_table = TRY(parent.fds().copy_inheritable());
  child->fs_context = TRY(parent.fs().copy());
  inherit_signals(child.task(), parent, false);
  return apply_attributes(child.task(), request);
}

Result<> load_into(Task& child, std::string_view path, const abel_spawn& request) {
  UserIn<u64> argv(reinterpret_cast<u64>(request.argv)), envp(reinterpret_cast<u64>(request.envp));
  install_program(
      child, TRY(with_retry([&] { return load_with_vectors(child, {path}, argv, envp); })), path);
  child.context.vectors_are_initial = true;
  return {};
}

[[gnu::noinline]] Result<> find_and_load(Task& child, Task& parent, const abel_spawn& request) {
  PathBuffer buffer;
  int error = ENOENT;
  for (u64 next = reinterpret_cast<u64>(request.path);; yield_point()) {
    std::string_view path = TRY(read_path(next, buffer));
    if (path.empty()) return Error(error);
    int failure = load_into(child, path, request).error();
    if (failure == 0) return {};
    bool goes_on = failure == ENOENT || failure == ENOTDIR || failure == EACCES;
    if (!(request.flags & ABEL_SPAWN_SEARCH) || !goes_on) return Error(failure);
    if (interrupted(parent, Interrupt::kFatalSignal)) return Error(EINTR);
    if (error != EACCES) error = failure;
    next += path.size() + 1;
  }
}

}  // namespace

REPEATABLE_SYSCALL(execve, UserString path, UserIn<u64> argv, UserIn<u64> envp) {
  PathBuffer buffer;
  return execute(task, {TRY(path.read_string(buffer))}, argv, envp);
}

REPEATABLE_SYSCALL(execveat, int fd, UserString path, UserIn<u64> argv, UserIn<u64> envp,
                   int flags) {
  PathBuffer buffer;
  ProgramPath where = {TRY(path.read_string(buffer)), nullptr, flags};
  if (where.path.empty() && !(flags & AT_EMPTY_PATH)) return Error(ENOENT);
  if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) return Error(EINVAL);
  HeapArray<char> name;
  if (fd != AT_FDCWD && !where.path.starts_with('/')) {
    where.directory = TRY(task.fds().get_any(fd));
    where.is_reachable = !TRY(task.fds().closes_on_exec(fd));
    FixedText<32> prefix;
    prefix.print("/dev/fd/%d%s", fd, where.path.empty() ? "" : "/");
    name = TRY(HeapArray<char>::create(prefix.view().size() + where.path.size()));
    std::ranges::copy(where.path, std::ranges::copy(prefix.view(), name.begin()).out);
    where.public_name = {name.data(), name.size()};
  }
  return execute(task, where, argv, envp);
}

SYSCALL(spawn, UserIn<abel_spawn> given) {
  constexpr u32 kFlags = ABEL_SPAWN_RESETIDS | ABEL_SPAWN_SETPGROUP | ABEL_SPAWN_SETSIGDEF |
                         ABEL_SPAWN_SETSIGMASK | ABEL_SPAWN_SETSID | ABEL_SPAWN_SEARCH;
  constexpr u32 kMostActions = 1 << 12;
  // The C library then uses clone and execve, which are what a tracer understands.
  if (task.is_traced() && has_traced_forks(task)) return Error(ENOSYS);
  abel_spawn request = TRY(given.load());
  if (request.flags & ~kFlags || request.action_count > kMostActions) return Error(EINVAL);

  // An action may create a file, so only single steps can be repeated.
  std::optional<TaskBuilder> attempt;
  TRY(with_retry([&] { return prepare_child(attempt.emplace(), task, request); }));
  TaskBuilder& child = *attempt;
  UserIn<abel_spawn_action> actions(reinterpret_cast<u64>(request.actions));
  TRY(FileActions(child.task(), task, actions).run(request.action_count));
  TRY(find_and_load(child.task(), task, request));

  int pid = child->tid;
  child.publish_process(&task);
  start_thread(child.task(), Placement::kThisCore);
  return pid;
}
