#include "lib/futex.h"
#include "tests/test.h"

static int word;

static long futex_pair(int* first, int operation, int count, long other_count, int* second,
                       int value) {
  return syscall(SYS_futex, first, operation, count, other_count, second, value);
}

struct waiter {
  int bits;
  atomic_int id;
  pthread_t thread;
};

static void* wait_on_word(void* argument) {
  struct waiter* waiter = argument;
  waiter->id = gettid();
  OK(futex_pair(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, NULL, waiter->bits));
  return NULL;
}

/* Returns when each waiter sleeps on `word`. Waiter n has bit n. */
static void start_waiters(struct waiter waiters[], int count) {
  for (int index = 0; index < count; index++) {
    struct waiter* waiter = &waiters[index];
    *waiter = (struct waiter){.bits = 1 << index};
    waiter->thread = start_thread(wait_on_word, waiter);
    await_count(&waiter->id, 1);
    await_state(waiter->id, 'S');
  }
}

TEST(errors) {
  FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 1, NULL), EAGAIN);
  FAILS(futex((char*)&word + 1, FUTEX_WAIT_PRIVATE, 0, NULL), EINVAL);
  FAILS(futex(free_range(PAGE), FUTEX_WAIT_PRIVATE, 0, NULL), EFAULT);
  FAILS(futex(free_range(PAGE), FUTEX_WAKE, 1, NULL), EFAULT);
  FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, SECOND}), EINVAL);
  FAILS(futex_pair(&word, FUTEX_WAIT_BITSET, 0, 0, NULL, 0), EINVAL);
  FAILS(futex(&word, 99, 0, NULL), ENOSYS);
  keep_interrupting(0);
  FAILS(futex(&word, FUTEX_WAIT, 0, NULL), EINTR);
}

TEST(timeouts) {
  const long delay = 20 * MILLISECOND;
  EXPECT_TAKES(delay, FAILS(futex(&word, FUTEX_WAIT, 0, DURATION(delay)), ETIMEDOUT));
  long deadline = now_on(CLOCK_MONOTONIC) + delay;
  FAILS(futex(&word, FUTEX_WAIT_BITSET, 0, DURATION(deadline)), ETIMEDOUT);
  EXPECT_GE(now_on(CLOCK_MONOTONIC), deadline);
  deadline = now_on(CLOCK_REALTIME) + delay;
  FAILS(futex(&word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, DURATION(deadline)), ETIMEDOUT);
  EXPECT_GE(now_on(CLOCK_REALTIME), deadline);
}

TEST(wake_counts_and_bits) {
  struct waiter waiters[4];
  start_waiters(waiters, 4);
  EXPECT_EQ(futex_pair(&word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, 0, NULL, 1 << 2), 1);
  join_thread(waiters[2].thread);
  EXPECT_EQ(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL), 1);
  EXPECT_EQ(futex(&word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL), 2);
  EXPECT_EQ(futex(&word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL), 0);
}

TEST(requeue) {
  static int other;
  struct waiter waiters[4];
  start_waiters(waiters, 4);
  FAILS(futex_pair(&word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, &other, 1), EAGAIN);
  EXPECT_EQ(futex_pair(&word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 2, &other, 0), 3);
  EXPECT_EQ(futex(&other, FUTEX_WAKE_PRIVATE, INT_MAX, NULL), 2);
  EXPECT_EQ(futex(&word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL), 1);
}

TEST(wake_op) {
  static int other;
  struct waiter waiter;
  const int add_if_five = FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 5);
  start_waiters(&waiter, 1);
  EXPECT_EQ(futex_pair(&other, FUTEX_WAKE_OP_PRIVATE, 1, 1, &word, add_if_five), 0);
  EXPECT_EQ(futex_pair(&other, FUTEX_WAKE_OP_PRIVATE, 1, 1, &word, add_if_five), 1);
  EXPECT_EQ(word, 10);
  join_thread(waiter.thread);
}

TEST(shared_through_a_file) {
  int fd = open_with("file", "");
  OK(ftruncate(fd, PAGE));
  char* first = map_file(fd, PAGE, MAP_SHARED);
  char* second = map_file(fd, PAGE, MAP_SHARED);
  CHILD(child) { OK(futex(first, FUTEX_WAIT, 0, NULL)); }
  await_state(child, 'S');
  EXPECT_EQ(futex(second, FUTEX_WAKE, 1, NULL), 1);
  EXPECT_EXIT(child, 0);
}

TEST(private_memory_is_not_shared_by_fork) {
  CHILD(child) { OK(futex(&word, FUTEX_WAIT, 0, NULL)); }
  await_state(child, 'S');
  EXPECT_EQ(futex(&word, FUTEX_WAKE, 1, NULL), 0);
  kill_and_reap(child);
}

TEST(robust_mutex_reports_a_dead_owner) {
  pthread_mutex_t* mutex = (pthread_mutex_t*)map_shared(PAGE);
  pthread_mutexattr_t attributes = {0};
  RETURNS(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED), 0);
  RETURNS(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST), 0);
  RETURNS(pthread_mutex_init(mutex, &attributes), 0);
  CHILD(owner) {
    RETURNS(pthread_mutex_lock(mutex), 0);
    sleep_for_ever();
  }
  await_state(owner, 'S');
  CHILD(waiter) { RETURNS(pthread_mutex_lock(mutex), EOWNERDEAD); }
  await_state(waiter, 'S');
  kill_and_reap(owner);
  EXPECT_EXIT(waiter, 0);
}
