/* ptrace: what fork, threads, exec and exit do to tracees and to tracers. */
#include <sched.h>
#include <spawn.h>

#include "tests/runner/proc.h"
#include "tests/runner/tracing.h"
#include "tests/test.h"

PROGRAM(traced_program) { _exit(7); }

/* The tracer hears of a grandchild's end first, and only then does its parent. */
TEST(fork) {
  TRACEE(child, PTRACE_O_TRACEFORK) {
    block(SIGCHLD);
    CHILD(grandchild) { _exit(5); }
    EXPECT_EXIT(grandchild, 5);
  }
  RUN_TO(PTRACE_CONT, child, EVENT(FORK));
  pid_t grandchild = (pid_t)message_of(child);
  EXPECT_STOP(grandchild, SIGSTOP);
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  OK(TRACE(PTRACE_CONT, grandchild, 0, 0));
  await_state(grandchild, 'Z');
  await_state(child, 'S');
  EXPECT_EQ(next_status(grandchild), 5 << 8);
  EXPECT_EXIT(child, 0);
  FAILS(waitpid(-1, NULL, __WALL), ECHILD);
}

TEST(clone_flags) {
  TRACEE(child, 0) {
    block(SIGCHLD);
    IN_CHILD { EXPECT_EQ(number_after("/proc/self/status", "TracerPid:"), 0); }
    if (OK(syscall(SYS_clone, CLONE_PTRACE | SIGCHLD, 0, 0, 0, 0)) == 0) _exit(0);
    OK(wait(NULL));
  }
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  int status;
  pid_t second = OK(waitpid(-1, &status, 0));
  EXPECT_NE(second, child);
  EXPECT_EQ(WSTOPSIG(status), SIGSTOP);
  RUN_TO_EXIT(second, 0);
  EXPECT_EXIT(child, 0);

  TRACEE(other, PTRACE_O_TRACEFORK) {
    block(SIGCHLD);
    if (OK(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0)) == 0) _exit(0);
    OK(wait(NULL));
  }
  RUN_TO_EXIT(other, 0);
}

/* On Abel the library first tries the spawn call, which has no such events. */
TEST(vfork_and_exec) {
  TRACEE(child, PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC) {
    block(SIGCHLD);
    pid_t spawned;
    RETURNS(posix_spawn(&spawned, own_program, NULL, NULL, COMMAND("traced_program"), environ), 0);
    EXPECT_EXIT(spawned, 7);
  }
  RUN_TO(PTRACE_CONT, child, EVENT(VFORK));
  pid_t spawned = (pid_t)message_of(child);
  EXPECT_STOP(spawned, SIGSTOP);
  EXPECT_EQ(word_of(child, own_program), word_of(spawned, own_program));
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  RUN_TO(PTRACE_CONT, spawned, EVENT(EXEC));
  EXPECT_EQ(registers_of(spawned).orig_rax, SYS_execve);
  EXPECT_STOP(child, EVENT(VFORK_DONE));
  EXPECT_EQ(message_of(child), spawned);
  RUN_TO_EXIT(spawned, 7);
  RUN_TO_EXIT(child, 0);
}

static void* sleep_in_thread(__attribute__((unused)) void* argument) { sleep_for_ever(); }
static void* exec_in_thread(__attribute__((unused)) void* argument) {
  execute(COMMAND("traced_program"));
}
static void* exit_in_thread(void* status) { return (void*)syscall(SYS_exit, status); }

/* Both are then stopped. */
static pid_t run_to_new_thread(pid_t tid) {
  RUN_TO(PTRACE_CONT, tid, EVENT(CLONE));
  pid_t thread = (pid_t)message_of(tid);
  EXPECT_STOP(thread, SIGSTOP);
  return thread;
}

TEST(threads) {
  TRACEE(child, PTRACE_O_TRACECLONE) {
    start_thread(exit_in_thread, (void*)4);
    start_thread(sleep_in_thread, NULL);
    _exit(9);
  }
  pid_t first = run_to_new_thread(child), second = run_to_new_thread(child);
  EXPECT_NE(registers_of(first).fs_base, registers_of(second).fs_base);
  RUN_TO_EXIT(first, 4);
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  int status;
  EXPECT_EQ(waitpid(-1, &status, __WALL), second);
  EXPECT_EQ(status, 9 << 8);
  EXPECT_EXIT(child, 9);
}

TEST(first_thread_ends_early) {
  TRACEE(child, PTRACE_O_TRACECLONE) {
    start_thread(sleep_in_thread, NULL);
    exit_in_thread(NULL);
  }
  pid_t thread = run_to_new_thread(child);
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  await_state(child, 'Z');
  EXPECT_EQ(waitpid(-1, NULL, __WALL | WNOHANG), 0);
  OK(kill(child, SIGKILL));
  EXPECT_EQ(next_status(thread), SIGKILL);
  EXPECT_KILLED(child, SIGKILL);
}

TEST(exec_by_a_thread) {
  TRACEE(child, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT) {
    start_thread(exec_in_thread, NULL);
    sleep_for_ever();
  }
  pid_t thread = run_to_new_thread(child);
  OK(TRACE(PTRACE_CONT, thread, 0, 0));
  EXPECT_STOP(child, EVENT(EXIT));
  RUN_TO(PTRACE_CONT, child, EVENT(EXEC));
  EXPECT_EQ(message_of(child), thread);
  FAILS(waitpid(thread, NULL, __WALL), ECHILD);
  RUN_TO(PTRACE_CONT, child, EVENT(EXIT));
  RUN_TO_EXIT(child, 7);
}

static void* meddle(void* child) {
  FAILS(TRACE(PTRACE_CONT, *(pid_t*)child, 0, 0), ESRCH);
  FAILS(waitpid(*(pid_t*)child, NULL, __WNOTHREAD), ECHILD);
  EXPECT_STOP(*(pid_t*)child, SIGUSR1);
  return NULL;
}

TEST(another_thread_of_the_tracer) {
  TRACEE(child, 0) { OK(kill(getpid(), SIGUSR1)); }
  OK(TRACE(PTRACE_CONT, child, 0, 0));
  join_thread(start_thread(meddle, (void*)&child));
  RUN_TO_EXIT(child, 0);
}

TEST(tracer_exits) {
  struct ends pipe = make_pipe(0);
  CHILD(freed) { EXPECT_TEXT(take(pipe.reader, 1), "x"); }
  CHILD(doomed) { sleep_for_ever(); }
  CHILD(ended) { sleep_for_ever(); }
  IN_CHILD {
    OK(TRACE(PTRACE_SEIZE, freed, 0, 0));
    RUN_TO(PTRACE_INTERRUPT, freed, EVENT(STOP));
    OK(TRACE(PTRACE_SEIZE, doomed, 0, PTRACE_O_EXITKILL));
    OK(TRACE(PTRACE_SEIZE, ended, 0, 0));
    OK(kill(ended, SIGKILL));
    await_state(ended, 'Z');
  }
  PUT(pipe.writer, "x");
  EXPECT_EXIT(freed, 0);
  EXPECT_KILLED(doomed, SIGKILL);
  EXPECT_KILLED(ended, SIGKILL);
}

static void* make_some_calls(__attribute__((unused)) void* argument) {
  for (int call = 0; call < 3; call++) sched_yield();
  return NULL;
}

/* As strace -f does it, while the tracees fork, start threads and at last are killed. */
TEST(crowd) {
  enum { ROUNDS = 10, ALL = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE };
  TRACEE(child, ALL) {
    for (int round = 0; round < ROUNDS; round++) {
      IN_CHILD {
        for (int count = 0; count < 3; count++) start_thread(make_some_calls, NULL);
      }
    }
  }
  int ends = 0, status;
  OK(TRACE(PTRACE_SYSCALL, child, 0, 0));
  for (pid_t tid; MAY_FAIL(tid = waitpid(-1, &status, __WALL), ECHILD);) {
    if (WIFSTOPPED(status)) {
      MAY_FAIL(TRACE(PTRACE_SYSCALL, tid, 0, 0), ESRCH);
    } else {
      EXPECT_EQ(status, 0);
      ends++;
    }
  }
  EXPECT_EQ(ends, 1 + ROUNDS * 4);
}
