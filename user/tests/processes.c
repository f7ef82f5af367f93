/* fork, exit, wait, process groups and sessions. */
#include <sched.h>
#include <sys/prctl.h>

#include "tests/test.h"

TEST(identity) {
  pid_t parent = getpid();
  EXPECT_EQ(gettid(), parent);
  CHILD(child) {
    EXPECT_EQ(getppid(), parent);
    EXPECT_EQ(getpgrp(), getpgid(parent));
    EXPECT_EQ(getsid(0), getsid(parent));
    _exit(getpid() & 0xff);
  }
  EXPECT_NE(child, parent);
  EXPECT_EXIT(child, child & 0xff);
}

TEST(exit_status_is_one_byte) {
  CHILD(child) { _exit(0x1234); }
  EXPECT_EXIT(child, 0x34);
}

TEST(wait_reaps_the_oldest_zombie_first) {
  enum { CHILDREN = 23, STRIDE = 7 };
  pid_t children[CHILDREN];
  CHILD(survivor) { sleep_for_ever(); }
  for (int index = 0; index < CHILDREN; index++) {
    CHILD(child) { sleep_for_ever(); }
    children[index] = child;
  }
  for (int turn = 1; turn <= CHILDREN; turn++) {
    pid_t child = children[turn * STRIDE % CHILDREN];
    OK(kill(child, SIGKILL));
    OK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT));
  }
  for (int index = 1; index < CHILDREN; index += 3) EXPECT_KILLED(children[index], SIGKILL);
  for (int index = 0; index < CHILDREN; index++) {
    if (index % 3 != 1) EXPECT_EQ(wait(NULL), children[index]);
  }
  EXPECT_EQ(waitpid(-1, NULL, WNOHANG), 0);
  kill_and_reap(survivor);
}

TEST(wait_chooses) {
  CHILD(sleeper) { sleep_for_ever(); }
  CHILD(first) {}
  CHILD(second) { OK(setpgid(0, 0)); }
  await_state(first, 'Z');
  await_state(second, 'Z');
  OK(kill(first, 0));
  EXPECT_EQ(waitpid(sleeper, NULL, WNOHANG), 0);
  EXPECT_EQ(waitpid(0, NULL, 0), first);
  EXPECT_EQ(waitpid(0, NULL, WNOHANG), 0);
  EXPECT_EQ(waitpid(-second, NULL, 0), second);
  FAILS(kill(first, 0), ESRCH);
  FAILS(waitpid(first, NULL, 0), ECHILD);
  FAILS(waitpid(getppid(), NULL, 0), ECHILD);
  FAILS(waitpid(-1, NULL, 0x100), EINVAL);
  kill_and_reap(sleeper);
  FAILS(wait(NULL), ECHILD);
}

TEST(waitid_can_peek) {
  CHILD(child) { _exit(7); }
  siginfo_t info;
  OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
  EXPECT_EQ(info.si_pid, child);
  EXPECT_EQ(info.si_signo, SIGCHLD);
  EXPECT_EQ(info.si_code, CLD_EXITED);
  EXPECT_EQ(info.si_status, 7);
  FAILS(waitid(P_ALL, 0, &info, 0), EINVAL);
  EXPECT_EXIT(child, 7);
}

TEST(end_sends_sigchld) {
  block(SIGCHLD);
  CHILD(child) { raise(SIGTERM); }
  siginfo_t info;
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGCHLD), &info), SIGCHLD);
  EXPECT_EQ(info.si_pid, child);
  EXPECT_EQ(info.si_code, CLD_KILLED);
  EXPECT_EQ(info.si_status, SIGTERM);
}

TEST(ignoring_sigchld_leaves_no_zombie) {
  set_handler(SIGCHLD, SIG_IGN, 0);
  CHILD(first) { await_state(getppid(), 'S'); }
  FAILS(wait(NULL), ECHILD);
  count_signal(SIGCHLD, SA_NOCLDWAIT | SA_RESTART);
  CHILD(second) {}
  FAILS(wait(NULL), ECHILD);
}

TEST(orphan_goes_to_init) {
  struct ends answer = make_pipe(0);
  IN_CHILD {
    CHILD(orphan) {
      while (getppid() != 1) sleep_for(MILLISECOND);
      PUT(answer.writer, "adopted");
    }
  }
  EXPECT_TEXT(take(answer.reader, 10), "adopted");
}

TEST(orphan_goes_to_subreaper) {
  OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
  CHILD(parent) {
    CHILD(orphan) {
      OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
      sleep_for_ever();
    }
    await_state(orphan, 'S');
  }
  EXPECT_EXIT(parent, 0);
  EXPECT_KILLED(-1, SIGUSR1);
}

TEST(vfork_shares_memory_and_waits) {
  static volatile int shared;
  pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */
  if (child == 0) {
    sleep_for(10 * MILLISECOND); /* NOLINT(clang-analyzer-unix.Vfork): the point of the test */
    shared = 1;
    _exit(3);
  }
  EXPECT_EQ(shared, 1);
  EXPECT_EXIT(child, 3);
}

static int change_shared_state(void* unused) {
  (void)unused;
  return chdir("/") | dup2(STDIN_FILENO, CLOSED_FD);
}

TEST(clone_shares_what_it_is_asked_to) {
  char* stack_top = map_private(16 * PAGE) + 16 * PAGE;
  EXPECT_EXIT(OK(clone(change_shared_state, stack_top, CLONE_FS | SIGCHLD, NULL)), CLOSED_FD);
  EXPECT_EQ(STAT(".").st_ino, STAT("/").st_ino);
  FAILS(fcntl(CLOSED_FD, F_GETFD), EBADF);
  EXPECT_EXIT(OK(clone(change_shared_state, stack_top, CLONE_FILES | SIGCHLD, NULL)), CLOSED_FD);
  OK(close(CLOSED_FD));
  FAILS(syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0), EINVAL);
  FAILS(syscall(SYS_clone, CLONE_THREAD | CLONE_VM, 0, 0, 0, 0), EINVAL);
}

TEST(signal_to_a_group) {
  CHILD(leader) { sleep_for_ever(); }
  CHILD(member) { sleep_for_ever(); }
  FAILS(setpgid(member, leader), EPERM);
  OK(setpgid(leader, 0));
  OK(setpgid(member, leader));
  EXPECT_EQ(getpgid(member), leader);
  kill_and_reap(leader);
  OK(kill(-leader, SIGTERM));
  EXPECT_KILLED(member, SIGTERM);
  FAILS(kill(-leader, 0), ESRCH);
  FAILS(setpgid(getppid(), 0), ESRCH);
  FAILS(setpgid(0, -1), EINVAL);
}

TEST(sessions) {
  FAILS(setsid(), EPERM); /* a test leads its group */
  IN_CHILD {
    EXPECT_EQ(setsid(), getpid());
    EXPECT_EQ(getsid(0), getpid());
    EXPECT_EQ(getpgrp(), getpid());
    FAILS(setpgid(0, getppid()), EPERM);
    FAILS(open("/dev/tty", O_RDWR), ENXIO);
  }
}

TEST(stop_and_continue) {
  CHILD(child) { sleep_for_ever(); }
  int status;
  OK(kill(child, SIGSTOP));
  EXPECT_STOPPED(child, SIGSTOP);
  EXPECT_EQ(waitpid(child, &status, WUNTRACED | WNOHANG), 0);
  await_state(child, 'T');
  OK(kill(child, SIGCONT));
  EXPECT_EQ(waitpid(child, &status, WCONTINUED), child);
  EXPECT(WIFCONTINUED(status));
  OK(kill(child, SIGTSTP));
  EXPECT_STOPPED(child, SIGTSTP);
  kill_and_reap(child);
}

TEST(stopped_orphans_are_hung_up) {
  OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
  CHILD(parent) {
    OK(setsid());
    CHILD(job) {
      OK(setpgid(0, 0));
      raise(SIGSTOP);
    }
    EXPECT_STOPPED(job, SIGSTOP);
  }
  EXPECT_EXIT(parent, 0);
  EXPECT_KILLED(-1, SIGHUP);
}

TEST(affinity) {
  for (int cpu = 0; cpu < MIN(cpu_count(), 8); cpu++) {
    cpu_set_t set;
    pin_to_cpu(cpu);
    IN_CHILD {
      OK(sched_getaffinity(0, sizeof set, &set));
      EXPECT_EQ(CPU_COUNT(&set), 1);
      EXPECT(CPU_ISSET(OK(sched_getcpu()), &set));
    }
  }
  FAILS(sched_setaffinity(0, sizeof(cpu_set_t), &(cpu_set_t){0}), EINVAL);
}

TEST(spinning_process_is_preempted) {
  pin_to_cpu(0);
  CHILD(spinner) {
    for (;;) continue;
  }
  sleep_for(20 * MILLISECOND);
  kill_and_reap(spinner);
}

TEST(unknown_call) {
  FAILS(syscall(SYS_tuxcall), ENOSYS);
  FAILS(syscall(100000), ENOSYS);
  FAILS(syscall(-1), ENOSYS);
  EXPECT_EQ(syscall(1L << 32 | SYS_getpid), getpid()); /* only the lower half counts */
}
