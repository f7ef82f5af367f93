#include "tests/runner/tracing.h"

#include "tests/test.h"

pid_t start_tracee(int options) {
  CHILD(child) {
    OK(TRACE(PTRACE_TRACEME, 0, 0, 0));
    OK(kill(getpid(), SIGSTOP));
    return 0;
  }
  EXPECT_STOP(child, SIGSTOP);
  OK(TRACE(PTRACE_SETOPTIONS, child, 0, options));
  return child;
}

int next_status(pid_t tid) {
  int status;
  while (!MAY_FAIL(waitpid(tid, &status, __WALL), EINTR)) continue;
  return status;
}

void run_to_call(pid_t tid, long number) {
  do RUN_TO(PTRACE_SYSCALL, tid, CALL_STOP);
  while (registers_of(tid).orig_rax != (size_t)number ||
         message_of(tid) != 1 /* PTRACE_EVENTMSG_SYSCALL_ENTRY */);
}

struct user_regs_struct registers_of(pid_t tid) {
  struct user_regs_struct registers;
  OK(TRACE(PTRACE_GETREGS, tid, 0, &registers));
  return registers;
}

siginfo_t signal_of(pid_t tid) {
  siginfo_t info;
  OK(TRACE(PTRACE_GETSIGINFO, tid, 0, &info));
  return info;
}

long message_of(pid_t tid) {
  long message;
  OK(TRACE(PTRACE_GETEVENTMSG, tid, 0, &message));
  return message;
}

long word_of(pid_t tid, const volatile void* address) {
  long word;
  OK(TRACE(PTRACE_PEEKDATA, tid, address, &word));
  return word;
}
