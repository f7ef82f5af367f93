/* Priority inheritance, and requeueing to the futexes that have it. */
#include "lib/futex.h"
#include "tests/runner/real_time.h"
#include "tests/test.h"

static void lock(int* word) { OK(futex(word, FUTEX_LOCK_PI, 0, NULL)); }
static void unlock(int* word) { OK(futex(word, FUTEX_UNLOCK_PI, 0, NULL)); }

static long wait_then_lock(int* condition, int value, const struct timespec* deadline, int* mutex) {
  return syscall(SYS_futex, condition, FUTEX_WAIT_REQUEUE_PI, value, deadline, mutex);
}
static long requeue(int* condition, int value, long more, int* mutex) {
  return syscall(SYS_futex, condition, FUTEX_CMP_REQUEUE_PI, 1, more, mutex, value);
}

static int* begin(void) {
  become_boss();
  return (int*)map_shared(PAGE);
}

TEST(prevents_inversion) {
  int* mutex = begin();
  struct ends bell = make_pipe(0);
  CHILD_UNDER(owner, SCHED_OTHER, 0) {
    lock(mutex);
    take(bell.reader, 1);
    note('o');
    unlock(mutex);
    EXPECT_EQ(priority_in_force(getpid()), 0);
  }
  let_run(owner);
  PUT(bell.writer, "!");
  CHILD_UNDER(middle, SCHED_FIFO, 50) { note('m'); }
  lock(mutex);
  note('B');
  reap_all();
  EXPECT_TEXT(events(), "oBm");
}

TEST(follows_a_chain) {
  int* mutexes = begin();
  CHILD_UNDER(end, SCHED_FIFO, 5) { lock(&mutexes[0]), sleep_for_ever(); }
  let_run(end);
  CHILD_UNDER(link, SCHED_FIFO, 10) { lock(&mutexes[1]), lock(&mutexes[0]); }
  let_run(link);
  EXPECT_EQ(priority_in_force(end), 10);
  CHILD_UNDER(start, SCHED_FIFO, 30) { lock(&mutexes[1]); }
  let_run(start);
  EXPECT_EQ(priority_in_force(end), 30);

  OK(set_scheduler(start, SCHED_FIFO, 40));
  EXPECT_EQ(priority_in_force(end), 40);
  OK(set_scheduler(end, SCHED_OTHER, 0));
  EXPECT_EQ(priority_in_force(end), 40);
  kill_and_reap(start);
  EXPECT_EQ(priority_in_force(link), 10);
  EXPECT_EQ(priority_in_force(end), 10);
  kill_and_reap(link);
  EXPECT_EQ(priority_in_force(end), 0);
  kill_and_reap(end);
}

TEST(lasts_while_any_lock_is_wanted) {
  int* mutexes = begin();
  lock(&mutexes[0]), lock(&mutexes[1]);
  CHILD_UNDER(first, SCHED_FIFO, 30) { lock(&mutexes[0]); }
  CHILD_UNDER(second, SCHED_FIFO, 20) { lock(&mutexes[1]); }
  let_run(first), let_run(second);
  OK(set_scheduler(0, SCHED_OTHER, 0));
  EXPECT_EQ(priority_in_force(getpid()), 30);
  IN_CHILD { EXPECT_EQ(priority_in_force(getpid()), 0); }
  unlock(&mutexes[0]);
  EXPECT_EQ(priority_in_force(getpid()), 20);
  unlock(&mutexes[1]);
  EXPECT_EQ(priority_in_force(getpid()), 0);
  reap_all();
}

TEST(hands_the_lock_to_the_highest) {
  int* mutex = begin();
  lock(mutex);
  const int priorities[] = {10, 30, 20, 30, 5};
  for (int index = 0; index < COUNT_OF(priorities); index++) {
    CHILD_UNDER(waiter, SCHED_FIFO, priorities[index]) {
      lock(mutex), note((char)('0' + index)), unlock(mutex);
    }
    let_run(waiter);
    if (index == 4) OK(set_scheduler(waiter, SCHED_FIFO, 40));
  }
  unlock(mutex);
  reap_all();
  EXPECT_TEXT(events(), "41320");
}

TEST(requeue_hands_over_a_free_lock) {
  int *condition = begin(), *mutex = condition + 1;
  CHILD_UNDER(waiter, SCHED_FIFO, 10) {
    OK(wait_then_lock(condition, 0, NULL, mutex));
    unlock(mutex);
  }
  let_run(waiter);
  EXPECT_EQ(requeue(condition, 0, 0, mutex), 1);
  EXPECT_EQ(*mutex & FUTEX_TID_MASK, waiter);
  reap_all();
}

TEST(requeue_lines_up_for_a_held_lock) {
  int *condition = begin(), *mutex = condition + 1;
  const int priorities[] = {10, 30, 20};
  for (int index = 0; index < COUNT_OF(priorities); index++) {
    CHILD_UNDER(waiter, SCHED_FIFO, priorities[index]) {
      OK(wait_then_lock(condition, 0, NULL, mutex));
      note((char)('0' + index));
      unlock(mutex);
    }
    let_run(waiter);
  }
  lock(mutex);
  OK(set_scheduler(0, SCHED_FIFO, 1));
  EXPECT_EQ(requeue(condition, 0, 0, mutex), 1);
  EXPECT_EQ(priority_in_force(getpid()), 30);
  EXPECT_EQ(requeue(condition, 0, INT_MAX, mutex), 2);
  note('B');
  unlock(mutex);
  reap_all();
  EXPECT_TEXT(events(), "B120");
}

TEST(requeue_errors) {
  int *condition = begin(), *mutex = condition + 1;
  FAILS(wait_then_lock(condition, 1, NULL, mutex), EAGAIN);
  FAILS(wait_then_lock(condition, 0, NULL, condition), EINVAL);
  FAILS(wait_then_lock(condition, 0, DURATION(1), mutex), ETIMEDOUT);
  FAILS(requeue(condition, 1, 0, mutex), EAGAIN);
  FAILS(requeue(condition, 0, 0, condition), EINVAL);
  FAILS(syscall(SYS_futex, condition, FUTEX_CMP_REQUEUE_PI, 2, 0, mutex, 0), EINVAL);
  EXPECT_EQ(requeue(condition, 0, 0, mutex), 0);

  count_signal(SIGUSR1, 0);
  CHILD(waiter) { FAILS(wait_then_lock(condition, 0, NULL, mutex), EAGAIN); }
  let_run(waiter);
  FAILS(requeue(condition, 0, 0, mutex + 1), EINVAL);
  lock(mutex);
  EXPECT_EQ(requeue(condition, 0, 0, mutex), 1);
  OK(kill(waiter, SIGUSR1));
  reap_all();
}

enum { THREADS = 4, ROUNDS = 150 };
static int turn, turn_lock;

/* Threads of different priorities take turns, through a condition variable. */
static void take_turns(int index) {
  if (index > 0) OK(set_scheduler(0, SCHED_FIFO, index));
  for (int round = 0; round < ROUNDS; round++) {
    lock(&turn_lock);
    for (int seen; (seen = turn) % THREADS != index;) {
      unlock(&turn_lock);
      if (!MAY_FAIL(wait_then_lock(&turn, seen, NULL, &turn_lock), EAGAIN)) lock(&turn_lock);
    }
    EXPECT_EQ(turn++, round * THREADS + index);
    OK(requeue(&turn, turn, INT_MAX, &turn_lock));
    unlock(&turn_lock);
  }
}

TEST(requeue_loses_nobody) { run_threads(THREADS, take_turns); }
