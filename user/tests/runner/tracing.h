/* Shorthand for ptrace. */
#ifndef USER_TESTS_RUNNER_TRACING_H
#define USER_TESTS_RUNNER_TRACING_H

#include <sys/ptrace.h>
#include <sys/user.h>

#include "tests/runner/tasks.h"

/* The system call itself, so a request that reads a word stores it at `data`. */
#define TRACE(request, tid, address, data) \
  syscall(SYS_ptrace, request, tid, (long)(address), (long)(data))

/* Like CHILD, but the block begins in a traced stop, which has been collected. */
#define TRACEE(pid, options)               \
  const pid_t pid = start_tracee(options); \
  for (; is_child(pid); _exit(0))
pid_t start_tracee(int options);

/* What a stop's wait status has above its low byte. */
enum { CALL_STOP = SIGTRAP | 0x80 };
#define EVENT(name) (SIGTRAP | PTRACE_EVENT_##name << 8)
#define GROUP_STOP(signal) ((signal) | PTRACE_EVENT_STOP << 8)

/* The next wait status of any kind of child or tracee. */
int next_status(pid_t tid);
#define EXPECT_STOP(tid, code) EXPECT_EQ(next_status(tid), (code) << 8 | 0x7f)
/* Resumes a tracee, and expects it to stop again. */
#define RUN_TO(request, tid, code) (OK(TRACE(request, tid, 0, 0)), EXPECT_STOP(tid, code))
/* Resumes it, and expects it to exit. */
#define RUN_TO_EXIT(tid, code) \
  (OK(TRACE(PTRACE_CONT, tid, 0, 0)), EXPECT_EQ(next_status(tid), (code) << 8))

/* Runs to the start of the next call with this number. It needs PTRACE_O_TRACESYSGOOD. */
void run_to_call(pid_t tid, long number);

struct user_regs_struct registers_of(pid_t tid);
siginfo_t signal_of(pid_t tid);
long message_of(pid_t tid);
long word_of(pid_t tid, const volatile void* address);

#endif
