/* futex_waitv, and the other calls that take its flags. */
#include "lib/futex.h"
#include "tests/test.h"

#define ANY_BITS 0xffffffffL

static struct futex_waitv entry(int* word, int value) {
  return (struct futex_waitv){.val = value, .uaddr = (uintptr_t)word, .flags = FUTEX_32};
}

static long wait_for_any(struct futex_waitv* entries, int count, const struct timespec* deadline) {
  return syscall(SYS_futex_waitv, entries, count, 0, deadline, CLOCK_MONOTONIC);
}

TEST(say_which_was_woken) {
  int* words = (int*)map_shared(PAGE);
  struct futex_waitv entries[FUTEX_WAITV_MAX];
  for (int index = 0; index < FUTEX_WAITV_MAX; index++) entries[index] = entry(&words[index], 0);
  CHILD(waiter) { EXPECT_EQ(wait_for_any(entries, FUTEX_WAITV_MAX, NULL), 77); }
  while (OK(futex(&words[77], FUTEX_WAKE, 1, NULL)) == 0) sched_yield();
  EXPECT_EXIT(waiter, 0);
  for (int index = 0; index < FUTEX_WAITV_MAX; index++)
    EXPECT_EQ(futex(&words[index], FUTEX_WAKE, 1, NULL), 0);
}

TEST(errors) {
  int words[2] = {0, 1};
  struct futex_waitv entries[] = {entry(&words[0], 0), entry(&words[1], 0)};
  FAILS(wait_for_any(entries, 2, NULL), EAGAIN);
  const long deadline = now_on(CLOCK_MONOTONIC) + 5 * MILLISECOND;
  FAILS(wait_for_any(entries, 1, DURATION(deadline)), ETIMEDOUT);
  EXPECT_GE(now_on(CLOCK_MONOTONIC), deadline);
  FAILS(wait_for_any(entries, 0, NULL), EINVAL);
  FAILS(wait_for_any(entries, FUTEX_WAITV_MAX + 1, NULL), EINVAL);
  FAILS(syscall(SYS_futex_waitv, entries, 1, 0, DURATION(1), CLOCK_BOOTTIME), EINVAL);
  entries[1].flags = 0;
  FAILS(wait_for_any(entries, 2, NULL), EINVAL);
  entries[1] = entry((int*)free_range(PAGE), 0);
  FAILS(wait_for_any(entries, 2, NULL), EFAULT);
  keep_interrupting(0);
  FAILS(wait_for_any(entries, 1, NULL), EINTR);
}

TEST(wait_requeue_and_wake) {
  int* words = (int*)map_shared(PAGE);
  FAILS(syscall(SYS_futex_wait, words, 1L, ANY_BITS, FUTEX_32, NULL, 0), EAGAIN);
  FAILS(syscall(SYS_futex_wait, words, 0L, ANY_BITS, 0, NULL, 0), EINVAL);
  FAILS(syscall(SYS_futex_wait, words, 0L, ANY_BITS, 0, KERNEL_ADDRESS, CLOCK_MONOTONIC), EINVAL);
  CHILD(waiter) { OK(syscall(SYS_futex_wait, words, 0L, 2L, FUTEX_32, NULL, 0)); }
  struct futex_waitv pair[] = {entry(&words[0], 0), entry(&words[1], 0)};
  while (OK(syscall(SYS_futex_requeue, pair, 0, 0, 1)) == 0) sched_yield();
  EXPECT_EQ(syscall(SYS_futex_wake, &words[1], 1L, 1, FUTEX_32), 0);
  EXPECT_EQ(syscall(SYS_futex_wake, &words[1], 2L, 0, FUTEX_32), 0);
  EXPECT_EQ(syscall(SYS_futex_wake, &words[1], 2L, 1, FUTEX_32), 1);
  EXPECT_EXIT(waiter, 0);
}
