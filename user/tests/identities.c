/* What belongs to a thread, to its memory or to its user: IDs for files, dumpability, and limits.
 */
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "tests/test.h"

enum { LONE_USER = 20001, QUERY = -1 };

TEST(ids_for_files_decide_access_and_ownership) {
  make_file("secret", "x");
  OK(chmod("secret", 0600));
  OK(chmod(".", 0777));
  EXPECT_EQ(setfsgid(GROUP), 0);
  EXPECT_EQ(setfsuid(USER), 0);
  EXPECT_EQ(setfsuid(QUERY), USER);
  EXPECT_EQ(geteuid(), 0);
  FAILS(open("secret", O_RDONLY), EACCES);
  FAILS(chmod("secret", 0666), EPERM);
  FAILS(mknod("null", S_IFCHR | 0666, 0x103), EPERM);
  OK(access("secret", R_OK));
  make_file("own", "x");
  EXPECT_EQ(STAT("own").st_uid, USER);
  EXPECT_EQ(STAT("own").st_gid, GROUP);
  EXPECT_EQ(FSTAT(make_pipe(0).reader).st_uid, USER);
  FAILS(chown("own", OTHER_USER, -1), EPERM);
  OK(setpriority(PRIO_PROCESS, 0, -1));

  EXPECT_EQ(setfsuid(0), USER);
  EXPECT_TEXT(contents("secret"), "x");
}

PROGRAM(expect_root_for_files) { EXPECT_EQ(setfsuid(QUERY), 0); }

TEST(ids_for_files_follow_the_effective_ones) {
  IN_CHILD {
    setfsgid(GROUP);
    OK(setegid(OTHER_GROUP));
    EXPECT_EQ(setfsgid(QUERY), OTHER_GROUP);
    setfsuid(USER);
    execute(COMMAND("expect_root_for_files"));
  }
  OK(setresuid(USER, OTHER_USER, OTHER_USER));
  EXPECT_EQ(setfsuid(0), OTHER_USER);
  EXPECT_EQ(setfsuid(USER), OTHER_USER);
  EXPECT_EQ(setfsuid(QUERY), USER);
}

static void* hide(void* unused) {
  OK(prctl(PR_SET_DUMPABLE, 0));
  return unused;
}

static long read_from(pid_t pid) {
  static char byte;
  const struct iovec place = {&byte, 1};
  return process_vm_readv(pid, &place, 1, &place, 1, 0);
}

TEST(any_thread_makes_the_process_undumpable) {
  become(USER);
  EXPECT_EQ(prctl(PR_GET_DUMPABLE), 0);
  OK(prctl(PR_SET_DUMPABLE, 1));
  CHILD(open_one) { sleep_for_ever(); }
  EXPECT_EQ(read_from(open_one), 1);

  join_thread(start_thread(hide, NULL));
  EXPECT_EQ(prctl(PR_GET_DUMPABLE), 0);
  CHILD(hidden) { sleep_for_ever(); }
  FAILS(read_from(hidden), EPERM);
  OK(prlimit(hidden, RLIMIT_CORE, NULL, &(struct rlimit){0}));
}

TEST(task_limit_binds_though_init_has_it_too) {
  const struct rlimit three = {3, 3};
  struct rlimit usual;
  OK(prlimit(1, RLIMIT_NPROC, &three, &usual));
  CHILD(user) {
    OK(setrlimit(RLIMIT_NPROC, &three));
    become(LONE_USER);
    CHILD(zombie) {}
    CHILD(sleeper) { sleep_for_ever(); }
    OK(waitid(P_PID, zombie, &(siginfo_t){0}, WEXITED | WNOWAIT));
    FAILS(fork(), EAGAIN);
    RETURNS(pthread_create(&(pthread_t){0}, NULL, hide, NULL), EAGAIN);
    EXPECT_EXIT(zombie, 0);
    IN_CHILD {}
    kill_and_reap(sleeper);
  }
  int status;
  OK(waitpid(user, &status, 0));
  OK(prlimit(1, RLIMIT_NPROC, &usual, NULL));
  EXPECT_EQ(status, 0);
}

static pid_t start_sleeper_as(uid_t user) {
  CHILD(sleeper) {
    become(user);
    sleep_for_ever();
  }
  await_state(sleeper, 'S');
  return sleeper;
}

TEST(exec_fails_for_a_user_with_too_many_tasks) {
  const pid_t first = start_sleeper_as(LONE_USER + 1), second = start_sleeper_as(LONE_USER + 1);
  IN_CHILD {
    set_limit(RLIMIT_NPROC, 1);
    become(LONE_USER + 1);
    FAILS(execv(own_program, COMMAND("expect_root_for_files")), EAGAIN);
  }
  kill_and_reap(first);
  kill_and_reap(second);
}

TEST(queued_signals_count_over_all_of_a_user) {
  const union sigval nothing = {0};
  become(LONE_USER + 2);
  set_limit(RLIMIT_SIGPENDING, 4);
  block(SIGRTMIN);
  CHILD(other) { sleep_for_ever(); }
  timer_t timer;
  OK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
  OK(sigqueue(other, SIGRTMIN, nothing));
  OK(sigqueue(getpid(), SIGRTMIN, nothing));
  OK(raise(SIGRTMIN));
  FAILS(sigqueue(other, SIGRTMIN, nothing), EAGAIN);
  FAILS(timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){0}), EAGAIN);
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGRTMIN), NULL), SIGRTMIN);
  OK(sigqueue(other, SIGRTMIN, nothing));
}
