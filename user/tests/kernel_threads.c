/* Abel's kernel threads, mutexes and deferred work, by the tests of kernel/debug/self_test.cc. */
#include <abel/check.h>
#include <sys/utsname.h>

#include "tests/test.h"

/* A positive result is the line that failed. Linux has no such call. */
static void run_in_kernel(const char* name) {
  struct utsname system;
  OK(uname(&system));
  if (strstr(system.release, "abel")) {
    EXPECT_EQ(OK(syscall(ABEL_SYS_self_test, name)), 0);
  } else {
    FAILS(syscall(ABEL_SYS_self_test, name), ENOSYS);
  }
}

#define KERNEL_TEST(name) \
  TEST(name) { run_in_kernel(#name); }

KERNEL_TEST(threads_run_where_they_are_put)
KERNEL_TEST(mutex_excludes_sleeping_holders)
KERNEL_TEST(mutex_is_fair)
KERNEL_TEST(work_runs_in_order_on_its_core)
KERNEL_TEST(waiting_work_is_queued_once)
KERNEL_TEST(reclaim_waits_for_every_worker)
KERNEL_TEST(reclaim_cannot_deadlock)
KERNEL_TEST(blocker_gives_its_error)
