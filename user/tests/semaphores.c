/* System V semaphores: who gets one, and when SEM_UNDO acts. */
#include <sched.h>
#include <sys/sem.h>

#include "tests/test.h"

static int set;

static void remove_set(void) { OK(semctl(set, 0, IPC_RMID)); }
static void make_set(int count) { set = OK(semget(IPC_PRIVATE, count, 0600)); }
static int change(int index, int by, int flags) {
  return semop(set, &(struct sembuf){index, by, flags}, 1);
}
static int value_of(int index) { return OK(semctl(set, index, GETVAL)); }
static void await_waiters(int index, int command, int count) {
  while (OK(semctl(set, index, command)) != count) sched_yield();
}

TEST(go_to_the_oldest_waiter) {
  make_set(1);
  CHILD(first) { OK(change(0, -1, 0)); }
  await_waiters(0, GETNCNT, 1);
  CHILD(second) { OK(change(0, -1, 0)); }
  await_waiters(0, GETNCNT, 2);
  OK(change(0, 1, 0));
  FAILS(change(0, -1, IPC_NOWAIT), EAGAIN);
  EXPECT_EQ(semctl(set, 0, GETPID), first);
  EXPECT_EXIT(first, 0);
  OK(semctl(set, 0, SETVAL, 1));
  EXPECT_EQ(value_of(0), 0);
  EXPECT_EXIT(second, 0);
  remove_set();
}

TEST(several_operations_are_done_for_a_waiter) {
  make_set(3);
  CHILD(mover) { OK(semop(set, (struct sembuf[]){{0, -1, 0}, {1, -1, 0}, {2, 1, 0}}, 3)); }
  await_waiters(0, GETNCNT, 1);
  CHILD(taker) { OK(change(2, -1, 0)); }
  await_waiters(2, GETNCNT, 1);
  OK(change(0, 1, 0));
  EXPECT_EQ(semctl(set, 1, GETNCNT), 1);
  OK(change(1, 1, 0));
  EXPECT_EQ(value_of(0) + value_of(1) + value_of(2), 0);
  EXPECT_EXIT(mover, 0);
  EXPECT_EXIT(taker, 0);
  remove_set();
}

TEST(a_brief_zero_is_seen) {
  make_set(1);
  OK(change(0, 1, 0));
  CHILD(watcher) { OK(change(0, 0, 0)); }
  await_waiters(0, GETZCNT, 1);
  OK(change(0, -1, 0));
  OK(change(0, 1, 0));
  EXPECT_EXIT(watcher, 0);
  remove_set();
}

TEST(waits_end) {
  make_set(1);
  FAILS(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, DURATION(MILLISECOND)), EAGAIN);
  CHILD(waiter) { FAILS(change(0, -1, 0), EIDRM); }
  await_waiters(0, GETNCNT, 1);
  IN_CHILD {
    keep_interrupting(SA_RESTART);
    FAILS(change(0, -1, 0), EINTR);
  }
  remove_set();
  EXPECT_EXIT(waiter, 0);
}

TEST(a_killed_waiter_keeps_nothing) {
  make_set(1);
  for (int round = 0; round < 20; round++) {
    CHILD(waiter) {
      OK(change(0, -1, SEM_UNDO));
      sleep_for_ever();
    }
    await_waiters(0, GETNCNT, 1);
    if (round % 2) OK(kill(waiter, SIGKILL));
    OK(change(0, 1, 0));
    kill_and_reap(waiter);
    OK(change(0, -1, IPC_NOWAIT));
  }
  remove_set();
}

static int holders;
static void take_turns(int index) {
  struct sembuf both[] = {{0, -1, SEM_UNDO}, {1, 0, 0}};
  for (int turn = 0; turn < 200; turn++) {
    while (!MAY_FAIL(semtimedop(set, both, 1 + index % 2, DURATION(turn * 1000L)), EAGAIN))
      continue;
    EXPECT_EQ(++holders, 1);
    sched_yield();
    holders--;
    OK(change(0, 1, SEM_UNDO));
  }
}

TEST(hand_over_races_with_time_outs) {
  make_set(2);
  OK(change(0, 1, 0));
  run_threads(4, take_turns);
  EXPECT_EQ(value_of(0), 1);
  remove_set();
}

static void* raise_undoably(void* unshares) {
  if (unshares) OK(unshare(CLONE_SYSVSEM));
  OK(change(0, 1, SEM_UNDO));
  return NULL;
}

TEST(undo_waits_for_the_last_sharer) {
  make_set(1);
  join_thread(start_thread(raise_undoably, NULL));
  const pid_t sharer = OK(syscall(SYS_clone, CLONE_SYSVSEM | SIGCHLD, 0, 0, 0, 0));
  if (sharer == 0) _exit(change(0, 2, SEM_UNDO));
  EXPECT_EXIT(sharer, 0);
  IN_CHILD { OK(change(0, 4, SEM_UNDO)); }
  EXPECT_EQ(value_of(0), 3);
  join_thread(start_thread(raise_undoably, &set));
  while (value_of(0) != 3) sched_yield();
  OK(unshare(CLONE_SYSVSEM));
  while (value_of(0) != 0) sched_yield();
  remove_set();
}

TEST(setting_a_value_cancels_its_undo) {
  make_set(2);
  IN_CHILD {
    OK(semop(set, (struct sembuf[]){{0, 1, SEM_UNDO}, {1, 1, SEM_UNDO}}, 2));
    OK(semctl(set, 0, SETVAL, 5));
  }
  EXPECT_EQ(value_of(0), 5);
  EXPECT_EQ(value_of(1), 0);
  remove_set();
}
