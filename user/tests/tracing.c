/* ptrace: attaching, and the stops for system calls, signals and job control. */
#include "tests/runner/tracing.h"

#include <sched.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

static long tracer_of(pid_t pid) {
  return number_after(FORMAT("/proc/%d/status", pid), "TracerPid:");
}

static pid_t start_sleeper(void) {
  CHILD(sleeper) { sleep_for_ever(); }
  await_state(sleeper, 'S');
  return sleeper;
}

TEST(errors) {
  pid_t child = start_sleeper();
  FAILS(TRACE(PTRACE_CONT, child, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_ATTACH, 0, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_ATTACH, INT_MAX, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_ATTACH, getpid(), 0, 0), EPERM);
  FAILS(TRACE(PTRACE_SEIZE, child, 1, 0), EIO);
  FAILS(TRACE(PTRACE_SEIZE, child, 0, 1 << 10), EIO);
  OK(TRACE(PTRACE_SEIZE, child, 0, 0));
  FAILS(TRACE(PTRACE_SEIZE, child, 0, 0), EPERM);
  FAILS(TRACE(PTRACE_CONT, child, 0, 0), ESRCH);
  FAILS(TRACE(PTRACE_DETACH, child, 0, 0), ESRCH);
  RUN_TO(PTRACE_INTERRUPT, child, EVENT(STOP));
  FAILS(TRACE(PTRACE_CONT, child, 0, 65), EIO);
  FAILS(TRACE(PTRACE_SETOPTIONS, child, 0, 1 << 10), EINVAL);
  FAILS(TRACE(0x1234, child, 0, 0), EIO);
  FAILS(TRACE(PTRACE_GETREGS, child, 0, KERNEL_ADDRESS), EFAULT);
  IN_CHILD { FAILS(TRACE(PTRACE_CONT, child, 0, 0), ESRCH); }
  kill_and_reap(child);

  TRACEE(traced, 0) { FAILS(TRACE(PTRACE_TRACEME, 0, 0, 0), EPERM); }
  FAILS(TRACE(PTRACE_INTERRUPT, traced, 0, 0), EIO);
  FAILS(TRACE(PTRACE_LISTEN, traced, 0, 0), EIO);
  RUN_TO_EXIT(traced, 0);

  CHILD(zombie) {}
  await_state(zombie, 'Z');
  FAILS(TRACE(PTRACE_ATTACH, zombie, 0, 0), EPERM);
}

TEST(attach_and_detach) {
  struct ends pipe = make_pipe(0);
  CHILD(child) { EXPECT_TEXT(take(pipe.reader, 9), "after"); }
  await_state(child, 'S');
  for (int round = 0; round < 3; round++) {
    RUN_TO(PTRACE_ATTACH, child, SIGSTOP);
    await_state(child, 't');
    EXPECT_EQ(tracer_of(child), getpid());
    OK(TRACE(PTRACE_DETACH, child, 0, 0));
    EXPECT_EQ(tracer_of(child), 0);
  }
  PUT(pipe.writer, "after");
  EXPECT_EXIT(child, 0);
}

struct call_info {
  uint8_t kind;
  uint32_t architecture;
  uint64_t instruction, stack;
  int64_t number_or_result;
  uint64_t arguments[6];
};

TEST(system_calls) {
  TRACEE(child, PTRACE_O_TRACESYSGOOD) {
    FAILS(syscall(SYS_close, CLOSED_FD, 2, 3, 4, 5, 6), EBADF);
  }
  struct call_info info;
  EXPECT_EQ(TRACE(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info), 24);
  EXPECT_EQ(info.kind, 0);
  run_to_call(child, SYS_close);
  EXPECT_EQ(registers_of(child).rax, -ENOSYS);
  EXPECT_EQ(TRACE(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info), 80);
  EXPECT_EQ(info.kind, 1);
  EXPECT_EQ(info.number_or_result, SYS_close);
  EXPECT_EQ(info.arguments[0], CLOSED_FD);
  EXPECT_EQ(info.arguments[5], 6);
  EXPECT_EQ(info.instruction, registers_of(child).rip);
  RUN_TO(PTRACE_SYSCALL, child, CALL_STOP);
  EXPECT_EQ(TRACE(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info), 33);
  EXPECT_EQ(info.kind, 2);
  EXPECT_EQ(info.number_or_result, -EBADF);
  RUN_TO_EXIT(child, 0);
}

#define POKE_REGISTER(tid, name, value) \
  OK(TRACE(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, name), value))

TEST(changing_calls) {
  make_file("kept", "");
  TRACEE(child, PTRACE_O_TRACESYSGOOD) {
    EXPECT_EQ(syscall(SYS_getuid), getppid());
    FAILS(syscall(SYS_unlink, "kept"), EXDEV);
    EXPECT_EQ(syscall(SYS_unlink, "kept"), 77);
  }
  run_to_call(child, SYS_getuid);
  POKE_REGISTER(child, orig_rax, SYS_getppid);
  run_to_call(child, SYS_unlink);
  POKE_REGISTER(child, orig_rax, -1);
  RUN_TO(PTRACE_SYSCALL, child, CALL_STOP);
  POKE_REGISTER(child, rax, -EXDEV);
  RUN_TO(31 /* PTRACE_SYSEMU */, child, CALL_STOP);
  POKE_REGISTER(child, rax, 77);
  RUN_TO_EXIT(child, 0);
  EXPECT(exists("kept"));
}

/* Others keep taking its core, and it must never get a call past its tracer. */
TEST(every_call_stops) {
  enum { CALLS = 300 };
  CHILD(rival) {
    for (;;) sched_yield();
  }
  TRACEE(child, PTRACE_O_TRACESYSGOOD) {
    for (int call = 0; call < CALLS; call++) {
      for (volatile int spin = 0; spin < 20000; spin++) continue;
      syscall(SYS_getpgid, 0, call);
    }
  }
  for (int call = 0; call < CALLS; call++) {
    run_to_call(child, SYS_getpgid);
    EXPECT_EQ(registers_of(child).rsi, call);
  }
  RUN_TO_EXIT(child, 0);
  kill_and_reap(rival);
}

TEST(signals) {
  TRACEE(child, 0) {
    count_signal(SIGUSR1, 0);
    count_signal(SIGUSR2, 0);
    signal(SIGPIPE, SIG_IGN);
    const int sent[] = {SIGTERM, SIGPIPE, SIGWINCH, SIGUSR1, SIGUSR1};
    for (int index = 0; index < COUNT_OF(sent); index++) OK(kill(getpid(), sent[index]));
    EXPECT_EQ(deliveries[SIGUSR1], 1);
    EXPECT_EQ(deliveries[SIGUSR2], 1);
    EXPECT_EQ(last_delivery.si_value.sival_int, 42);
    OK(kill(getpid(), SIGHUP));
  }
  RUN_TO(PTRACE_CONT, child, SIGTERM);
  EXPECT_EQ(signal_of(child).si_pid, child);
  RUN_TO(PTRACE_CONT, child, SIGPIPE);
  RUN_TO(PTRACE_CONT, child, SIGWINCH);
  RUN_TO(PTRACE_CONT, child, SIGUSR1);
  OK(TRACE(PTRACE_CONT, child, 0, SIGUSR2));
  EXPECT_STOP(child, SIGUSR1);
  siginfo_t info = signal_of(child);
  info.si_code = SI_QUEUE, info.si_value.sival_int = 42;
  OK(TRACE(PTRACE_SETSIGINFO, child, 0, &info));
  OK(TRACE(PTRACE_CONT, child, 0, SIGUSR1));
  EXPECT_STOP(child, SIGHUP);
  OK(TRACE(PTRACE_CONT, child, 0, SIGHUP));
  EXPECT_KILLED(child, SIGHUP);
}

TEST(fault_that_is_blocked) {
  char* hole = free_range(PAGE);
  TRACEE(child, 0) {
    block(SIGSEGV);
    poke(hole, 1);
  }
  for (int round = 0; round < 2; round++) {
    RUN_TO(PTRACE_CONT, child, SIGSEGV);
    EXPECT_EQ(signal_of(child).si_addr, hole);
  }
  OK(TRACE(PTRACE_CONT, child, 0, SIGSEGV));
  EXPECT_KILLED(child, SIGSEGV);
}

TEST(masks_and_pending_signals) {
  TRACEE(child, 0) { EXPECT(is_blocked(SIGRTMIN) && is_pending(SIGRTMIN) && !is_blocked(SIGSTOP)); }
  uint64_t mask = ~0UL;
  FAILS(TRACE(PTRACE_SETSIGMASK, child, 4, &mask), EINVAL);
  OK(TRACE(PTRACE_SETSIGMASK, child, sizeof mask, &mask));
  OK(TRACE(PTRACE_GETSIGMASK, child, sizeof mask, &mask));
  EXPECT_EQ(~mask, 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1));

  for (int value = 0; value < 3; value++) OK(sigqueue(child, SIGRTMIN, (union sigval){value}));
  siginfo_t pending[4];
  struct {
    uint64_t skip;
    uint32_t flags;
    int count;
  } wanted = {1, PTRACE_PEEKSIGINFO_SHARED, COUNT_OF(pending)};
  EXPECT_EQ(TRACE(PTRACE_PEEKSIGINFO, child, &wanted, pending), 2);
  EXPECT_EQ(pending[1].si_value.sival_int, 2);
  wanted.flags = 0;
  EXPECT_EQ(TRACE(PTRACE_PEEKSIGINFO, child, &wanted, pending), 0);
  RUN_TO_EXIT(child, 0);
}

TEST(notices) {
  block(SIGCHLD);
  TRACEE(child, PTRACE_O_TRACEEXIT) { _exit(3); }
  siginfo_t info;
  OK(sigwaitinfo(SIGNALS(SIGCHLD), &info));
  EXPECT_EQ(info.si_code, CLD_TRAPPED);
  EXPECT_EQ(info.si_pid, child);
  EXPECT_EQ(info.si_status, SIGSTOP);
  EXPECT_EQ(waitpid(child, NULL, WNOHANG | WUNTRACED), 0);
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  OK(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
  EXPECT_EQ(info.si_code, CLD_TRAPPED);
  EXPECT_EQ(info.si_status, EVENT(EXIT));
  EXPECT_STOP(-1, EVENT(EXIT));
  EXPECT_EQ(message_of(child), 3 << 8);
  RUN_TO_EXIT(child, 3);
  FAILS(wait(NULL), ECHILD);
}

TEST(group_stop) {
  TRACEE(child, 0) {
    for (;;) OK(kill(getpid(), SIGSTOP));
  }
  for (int round = 0; round < 2; round++) {
    RUN_TO(PTRACE_CONT, child, SIGSTOP);
    OK(TRACE(PTRACE_CONT, child, 0, SIGSTOP));
    EXPECT_STOP(child, SIGSTOP);
    FAILS(TRACE(PTRACE_GETSIGINFO, child, 0, &(siginfo_t){0}), EINVAL);
    EXPECT_EQ(waitpid(child, NULL, WNOHANG | WUNTRACED), 0);
  }
  OK(TRACE(PTRACE_DETACH, child, 0, 0));
  await_state(child, 'T');
  OK(TRACE(PTRACE_SEIZE, child, 0, 0));
  EXPECT_EQ(registers_of(child).orig_rax, SYS_kill);
  EXPECT_STOP(child, GROUP_STOP(SIGSTOP));
  kill_and_reap(child);
}

TEST(listen) {
  pid_t child = start_sleeper();
  OK(TRACE(PTRACE_SEIZE, child, 0, 0));
  OK(kill(child, SIGSTOP));
  EXPECT_STOP(child, SIGSTOP);
  FAILS(TRACE(PTRACE_LISTEN, child, 0, 0), EIO);
  OK(TRACE(PTRACE_CONT, child, 0, SIGSTOP));
  EXPECT_STOP(child, GROUP_STOP(SIGSTOP));
  OK(TRACE(PTRACE_LISTEN, child, 0, 0));
  FAILS(TRACE(PTRACE_CONT, child, 0, 0), ESRCH);
  RUN_TO(PTRACE_INTERRUPT, child, GROUP_STOP(SIGSTOP));
  OK(TRACE(PTRACE_INTERRUPT, child, 0, 0)); /* which this stop has answered already */
  OK(TRACE(PTRACE_LISTEN, child, 0, 0));
  sleep_for(5 * MILLISECOND);
  EXPECT_EQ(waitpid(child, NULL, WNOHANG), 0);
  OK(kill(child, SIGCONT));
  EXPECT_STOP(child, EVENT(STOP));
  RUN_TO(PTRACE_CONT, child, SIGCONT);
  OK(TRACE(PTRACE_KILL, child, 0, 0));
  EXPECT_KILLED(child, SIGKILL);
}

TEST(interrupted_sleep_goes_on) {
  CHILD(child) {
    EXPECT_TAKES(200 * MILLISECOND, OK(nanosleep(DURATION(200 * MILLISECOND), NULL)));
  }
  OK(TRACE(PTRACE_SEIZE, child, 0, 0));
  int status;
  while (OK(TRACE(PTRACE_INTERRUPT, child, 0, 0)), WIFSTOPPED(status = next_status(child))) {
    OK(TRACE(PTRACE_CONT, child, 0, 0));
    sleep_for(20 * MILLISECOND);
  }
  EXPECT_EQ(status, 0);
}

TEST(killed_at_a_call) {
  make_file("kept", "");
  TRACEE(child, PTRACE_O_TRACESYSGOOD) { syscall(SYS_unlink, "kept"); }
  run_to_call(child, SYS_unlink);
  kill_and_reap(child);
  EXPECT(exists("kept"));
}
