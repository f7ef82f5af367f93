/* Who may trace whom: other users, processes that are not dumpable, and set-ID programs. */
#include <sys/prctl.h>
#include <sys/sendfile.h>

#include <sched.h>

#include "tests/runner/tracing.h"
#include "tests/test.h"

PROGRAM(exit_with_user) { _exit(geteuid() == OTHER_USER); }

static void become_dumpable(uid_t user) {
  become(user);
  OK(prctl(PR_SET_DUMPABLE, 1));
}

static void expect_closed(pid_t pid) {
  FAILS(TRACE(PTRACE_ATTACH, pid, 0, 0), EPERM);
  FAILS(TRACE(PTRACE_SEIZE, pid, 0, 0), EPERM);
  FAILS(open(FORMAT("/proc/%d/mem", pid), O_RDONLY), EACCES);
}

TEST(other_users) {
  CHILD(stranger) { become_dumpable(OTHER_USER), sleep_for_ever(); }
  CHILD(hidden) { become(USER), sleep_for_ever(); }
  CHILD(once_root) {
    OK(setgid(GROUP));
    OK(setresuid(USER, USER, 0));
    OK(prctl(PR_SET_DUMPABLE, 1));
    sleep_for_ever();
  }
  CHILD(own) { become_dumpable(USER), sleep_for_ever(); }
  const pid_t closed[] = {stranger, hidden, once_root};
  for (int index = 0; index < COUNT_OF(closed); index++) await_state(closed[index], 'S');
  await_state(own, 'S');
  IN_CHILD {
    become(USER);
    expect_closed(test_process);
    for (int index = 0; index < COUNT_OF(closed); index++) expect_closed(closed[index]);
    RUN_TO(PTRACE_ATTACH, own, SIGSTOP);
    FAILS(TRACE(PTRACE_SETOPTIONS, own, 0, PTRACE_O_SUSPEND_SECCOMP), EPERM);
  }
  RUN_TO(PTRACE_ATTACH, hidden, SIGSTOP);
}

static void install_program(mode_t mode) {
  int from = OK(open(own_program, O_RDONLY)), to = open_with("program", "");
  while (OK(sendfile(to, from, NULL, MIB)) > 0) continue;
  OK(fchown(to, OTHER_USER, OTHER_GROUP));
  OK(fchmod(to, mode));
  OK(close(to));
}

/* It stops at the program's first instruction. */
static pid_t trace_program(void) {
  TRACEE(child, 0) { execute((char*[]){"./program", PROGRAM_OPTION, "exit_with_user", NULL}); }
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  return child;
}

TEST(set_id_program) {
  install_program(04755);
  pid_t by_root = trace_program();
  RUN_TO_EXIT(by_root, true);
  become_dumpable(USER);
  pid_t by_user = trace_program();
  RUN_TO_EXIT(by_user, false);
}

/* However the two race, the tracer never holds a program that has gained rights. */
TEST(attach_during_set_id_exec) {
  install_program(04755);
  become_dumpable(USER);
  for (int round = 0; round < 20; round++) {
    CHILD(child) { execute((char*[]){"./program", PROGRAM_OPTION, "exit_with_user", NULL}); }
    for (int turn = 0; turn < round; turn++) sched_yield();
    bool is_traced = MAY_FAIL(TRACE(PTRACE_SEIZE, child, 0, 0), EPERM);
    EXPECT(!(next_status(child) == 1 << 8 && is_traced));
  }
}

TEST(unreadable_program) {
  install_program(0711);
  become_dumpable(USER);
  pid_t child = trace_program();
  FAILS(TRACE(PTRACE_PEEKTEXT, child, registers_of(child).rip, &(long){0}), EIO);
  FAILS(open(FORMAT("/proc/%d/mem", child), O_RDONLY), EACCES);
  RUN_TO_EXIT(child, false);
}

/* A child cannot borrow the rights of a parent that never asked to trace it. */
TEST(asking_a_privileged_parent) {
  install_program(04755);
  CHILD(child) {
    become_dumpable(USER);
    OK(TRACE(PTRACE_TRACEME, 0, 0, 0));
    execute((char*[]){"./program", PROGRAM_OPTION, "exit_with_user", NULL});
  }
  EXPECT_STOP(child, SIGTRAP);
  RUN_TO_EXIT(child, false);
}
