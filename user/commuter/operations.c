#include "operations.h"

#include <abel.h>
#include <string.h>
#include <sys/syscall.h>

#include "lib/must.h"
#include "lib/thread.h"

static long system_call(struct call* call) {
  const long* a = call->arguments;
  return syscall(call->operation->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long memread(struct call* call) { return *(volatile unsigned char*)call->arguments[0]; }

static long memwrite(struct call* call) {
  *(volatile char*)call->arguments[0] = (char)call->arguments[1];
  return 0;
}

/* The extensions go through libabel, which has their fallbacks for Linux. */
static long call_pipe2(struct call* call) { return pipe2(call->pair, call->arguments[1]); }

static long call_fstatx(struct call* call) {
  return fstatx(call->arguments[0], &call->status, call->arguments[2]);
}

static long call_munmap_async(struct call* call) {
  return munmap_async((void*)call->arguments[0], call->arguments[1]);
}

static void prepare_spawn(struct call* call) {
  MUST_BE_ZERO(posix_spawn_file_actions_init(&call->actions));
  int input = call->arguments[0];
  if (input >= 0) MUST_BE_ZERO(posix_spawn_file_actions_adddup2(&call->actions, input, 0));
}

static long spawn(struct call* call) {
  char* words[] = {"/bin/true", NULL};
  pid_t child;
  errno = posix_spawn(&child, words[0], &call->actions, NULL, words, words + 1);
  return errno ? -1 : child;
}

/* The new process or thread sleeps until the test ends. */
static long call_fork(struct call* call) {
  (void)call;
  long child = syscall(SYS_fork);
  if (child != 0) return child;
  for (;;) pause();
}

/* clone page=0 SIZE. The buffer is the thread's stack, and starts with its id. */
static long call_clone(struct call* call) {
  return start_bare_thread(call->buffer + call->arguments[1], (atomic_int*)call->buffer, SYS_pause);
}

#define SYSTEM_CALL(name) {#name, SYS_##name, .function = system_call}
#define IDENTIFYING_CALL(name) {#name, SYS_##name, system_call, .returns_identifier = true}

static const struct operation operations[] = {
    /* clang-format off */
    SYSTEM_CALL(open), SYSTEM_CALL(link), SYSTEM_CALL(unlink), SYSTEM_CALL(rename),
    SYSTEM_CALL(stat), SYSTEM_CALL(fstat), SYSTEM_CALL(lseek), SYSTEM_CALL(close),
    SYSTEM_CALL(read), SYSTEM_CALL(write), SYSTEM_CALL(mmap), SYSTEM_CALL(munmap),
    SYSTEM_CALL(mprotect), SYSTEM_CALL(mkdir), SYSTEM_CALL(rmdir), SYSTEM_CALL(ftruncate),
    SYSTEM_CALL(execve), SYSTEM_CALL(exit), SYSTEM_CALL(exit_group), SYSTEM_CALL(getpid),
    SYSTEM_CALL(gettid),
    SYSTEM_CALL(rt_sigaction), SYSTEM_CALL(rt_sigprocmask), SYSTEM_CALL(rt_sigpending),
    SYSTEM_CALL(rt_sigtimedwait), SYSTEM_CALL(kill), SYSTEM_CALL(tgkill),
    SYSTEM_CALL(futex), SYSTEM_CALL(fcntl), SYSTEM_CALL(flock),
    SYSTEM_CALL(chmod), SYSTEM_CALL(chown), SYSTEM_CALL(symlink), SYSTEM_CALL(readlink),
    SYSTEM_CALL(getdents64), SYSTEM_CALL(lstat), SYSTEM_CALL(dup), SYSTEM_CALL(dup2),
    SYSTEM_CALL(eventfd2), SYSTEM_CALL(epoll_create1), SYSTEM_CALL(epoll_ctl),
    SYSTEM_CALL(epoll_wait),
    SYSTEM_CALL(timerfd_create), SYSTEM_CALL(timerfd_settime), SYSTEM_CALL(timerfd_gettime),
    SYSTEM_CALL(timer_create), SYSTEM_CALL(timer_settime), SYSTEM_CALL(timer_gettime),
    SYSTEM_CALL(timer_delete),
    SYSTEM_CALL(socket), SYSTEM_CALL(bind), SYSTEM_CALL(listen), SYSTEM_CALL(connect),
    SYSTEM_CALL(accept4), SYSTEM_CALL(sendto), SYSTEM_CALL(recvfrom), SYSTEM_CALL(shutdown),
    SYSTEM_CALL(getsockname),
    SYSTEM_CALL(shmat), SYSTEM_CALL(shmdt), SYSTEM_CALL(shmctl), SYSTEM_CALL(semop),
    SYSTEM_CALL(semctl), SYSTEM_CALL(msgsnd), SYSTEM_CALL(msgrcv), SYSTEM_CALL(msgctl),
    SYSTEM_CALL(mremap), SYSTEM_CALL(madvise), SYSTEM_CALL(brk),
    SYSTEM_CALL(fsync), SYSTEM_CALL(sync),
    IDENTIFYING_CALL(wait4), IDENTIFYING_CALL(shmget), IDENTIFYING_CALL(semget),
    IDENTIFYING_CALL(msgget),
    /* clang-format on */
    {"pread", SYS_pread64, .function = system_call},
    {"pwrite", SYS_pwrite64, .function = system_call},
    {"memread", .function = memread},
    {"memwrite", .function = memwrite},
    {"pipe2", .function = call_pipe2},
    {"fstatx", .function = call_fstatx},
    {"munmap_async", .function = call_munmap_async},
    {"spawn", .function = spawn, .prepare = prepare_spawn},
    {"fork", .function = call_fork},
    {"clone", .function = call_clone},
};

const struct operation* operation_named(const char* name) {
  for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
    if (strcmp(operations[i].name, name) == 0) return &operations[i];
  }
  errx(EXIT_FAILURE, "unknown call %s", name);
}
