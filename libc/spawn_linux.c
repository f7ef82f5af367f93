/* The spawn call, done with vfork and execve.
 *
 * musl's posix_spawn would serve, but it holds a lock of the whole process across clone and makes
 * a pipe for each child, and Linux should be measured at its best. The child here runs in the
 * parent's memory, so it makes raw calls only: the C library's state is not its to change. */
#include "spawn_linux.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/sched.h>

#include "kernel.h"

enum { SIGNAL_COUNT = 64, EXIT_NOT_STARTED = 127, CHILD_STACK_SIZE = 2048 };

struct child {
  const struct abel_spawn* request;
  uint64_t signal_mask;
  bool has_parents_handlers;
  long error; /* written by the child if it cannot start the program */
};

struct kernel_sigaction {
  void (*handler)(int);
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
};

static void set_signal_mask(const uint64_t* mask, uint64_t* previous) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, previous, sizeof *mask);
}

static bool is_caught(int signal) {
  struct kernel_sigaction action = {0};
  syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof action.mask);
  return action.handler != SIG_DFL && action.handler != SIG_IGN;
}

static void reset_signals(const struct child* child) {
  const struct abel_spawn* request = child->request;
  uint64_t defaults = request->flags & ABEL_SPAWN_SETSIGDEF ? request->default_signals : 0;
  if (defaults == 0 && !child->has_parents_handlers) return;
  for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
    if (defaults >> (signal - 1) & 1 || (child->has_parents_handlers && is_caught(signal))) {
      const struct kernel_sigaction action = {.handler = SIG_DFL};
      syscall(SYS_rt_sigaction, signal, &action, NULL, sizeof action.mask);
    }
  }
}

static long apply_attributes(const struct abel_spawn* request) {
  long result = 0;
  if (request->flags & ABEL_SPAWN_SETSID) result = raw_call(SYS_setsid, 0, 0, 0);
  if (result >= 0 && request->flags & ABEL_SPAWN_SETPGROUP) {
    result = raw_call(SYS_setpgid, 0, request->process_group, 0);
  }
  if (result >= 0 && request->flags & ABEL_SPAWN_RESETIDS) {
    result = raw_call(SYS_setresgid, -1, getgid(), -1);
    if (result >= 0) result = raw_call(SYS_setresuid, -1, getuid(), -1);
  }
  return result;
}

static long open_as(const struct abel_spawn_action* action) {
  long opened = raw_call(SYS_open, (long)action->path, action->flags, action->mode);
  if (opened < 0 || opened == action->fd) return opened;
  long result = raw_call(SYS_dup3, opened, action->fd, action->flags & O_CLOEXEC);
  raw_call(SYS_close, opened, 0, 0);
  return result;
}

static long apply_action(const struct abel_spawn_action* action) {
  switch (action->kind) {
    case ABEL_SPAWN_CLOSE: raw_call(SYS_close, action->fd, 0, 0); return 0;
    case ABEL_SPAWN_DUP2:
      if (action->source == action->fd) return raw_call(SYS_fcntl, action->fd, F_SETFD, 0);
      return raw_call(SYS_dup2, action->source, action->fd, 0);
    case ABEL_SPAWN_OPEN: return open_as(action);
    case ABEL_SPAWN_CHDIR: return raw_call(SYS_chdir, (long)action->path, 0, 0);
    case ABEL_SPAWN_FCHDIR: return raw_call(SYS_fchdir, action->fd, 0, 0);
    default: return -EINVAL;
  }
}

static long execute(const struct abel_spawn* request, const char* path) {
  return raw_call(SYS_execve, (long)path, (long)request->argv, (long)request->envp);
}

static long search(const struct abel_spawn* request) {
  long outcome = -ENOENT;
  for (const char* path = request->path; *path; path += strlen(path) + 1) {
    long result = execute(request, path);
    if (result != -ENOENT && result != -ENOTDIR && result != -EACCES) return result;
    if (outcome != -EACCES) outcome = result;
  }
  return outcome;
}

static int run_child(void* argument) {
  struct child* child = argument;
  const struct abel_spawn* request = child->request;
  reset_signals(child);
  long result = apply_attributes(request);
  for (uint32_t index = 0; result >= 0 && index < request->action_count; index++) {
    result = apply_action(&request->actions[index]);
  }
  if (result >= 0) {
    if (request->flags & ABEL_SPAWN_SETSIGMASK) {
      set_signal_mask(&request->signal_mask, NULL);
    } else if (child->has_parents_handlers) {
      set_signal_mask(&child->signal_mask, NULL);
    }
    result = request->flags & ABEL_SPAWN_SEARCH ? search(request) : execute(request, request->path);
  }
  child->error = result;
  _exit(EXIT_NOT_STARTED);
}

/* CLONE_CLEAR_SIGHAND keeps the parent's handlers from running in the child, at no extra call. */
static long start_with_clone3(struct child* child, const char* stack) {
  struct clone_args arguments = {
      .flags = CLONE_VM | CLONE_VFORK | CLONE_CLEAR_SIGHAND,
      .exit_signal = SIGCHLD,
      .stack = (uintptr_t)stack,
      .stack_size = CHILD_STACK_SIZE,
  };
  long result;
  __asm__ volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "mov %%rdx, %%rdi\n"
      "call *%%rbx\n"
      "1:"
      : "=a"(result)
      : "a"(SYS_clone3), "D"(&arguments), "S"(sizeof arguments), "d"(child), "b"(run_child)
      : "rcx", "r11", "memory");
  return result;
}

/* Containers often forbid clone3. Then signals stay blocked until the child has reset them. */
static long start_with_clone(struct child* child, char* stack) {
  const uint64_t every_signal = UINT64_MAX;
  child->has_parents_handlers = true;
  set_signal_mask(&every_signal, &child->signal_mask);
  int pid = clone(run_child, stack + CHILD_STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, child);
  long result = pid < 0 ? -errno : pid;
  set_signal_mask(&child->signal_mask, NULL);
  return result;
}

long abel_spawn_on_linux(const struct abel_spawn* request) {
  alignas(16) char stack[CHILD_STACK_SIZE];
  struct child child = {.request = request};
  long pid = start_with_clone3(&child, stack);
  if (pid == -ENOSYS) pid = start_with_clone(&child, stack);
  if (child.error == 0) return pid;
  while (syscall(SYS_wait4, pid, NULL, 0, NULL) < 0 && errno == EINTR) continue;
  return child.error;
}
