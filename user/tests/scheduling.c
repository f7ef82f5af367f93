/* Policies, timer slack and membarrier. */
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/prctl.h>

#include "tests/test.h"

static long set_policy(int policy) { return syscall(SYS_sched_setscheduler, 0, policy, &(int){0}); }
static long get_policy(void) { return syscall(SYS_sched_getscheduler, 0); }
static long barrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

TEST(deadline_policy_has_no_priorities) {
  EXPECT_EQ(sched_get_priority_min(SCHED_DEADLINE), 0);
  EXPECT_EQ(sched_get_priority_max(SCHED_DEADLINE), 0);
  FAILS(set_policy(SCHED_DEADLINE), EINVAL);
}

TEST(reset_on_fork) {
  OK(setpriority(PRIO_PROCESS, 0, -3));
  OK(set_policy(SCHED_BATCH | SCHED_RESET_ON_FORK));
  EXPECT_EQ(get_policy(), SCHED_BATCH | SCHED_RESET_ON_FORK);
  IN_CHILD {
    EXPECT_EQ(get_policy(), SCHED_BATCH);
    EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 0);
  }
  become(USER);
  FAILS(set_policy(SCHED_BATCH), EPERM);
}

TEST(leaving_the_idle_policy_needs_a_right) {
  become(USER);
  OK(set_policy(SCHED_IDLE));
  FAILS(set_policy(SCHED_OTHER), EPERM);
}

TEST(zombie_keeps_its_scheduling) {
  CHILD(child) {
    OK(setpriority(PRIO_PROCESS, 0, 4));
    OK(set_policy(SCHED_BATCH));
  }
  OK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT));
  EXPECT_EQ(getpriority(PRIO_PROCESS, child), 4);
  EXPECT_EQ(syscall(SYS_sched_getscheduler, child), SCHED_BATCH);
  OK(sched_getaffinity(child, sizeof(cpu_set_t), &(cpu_set_t){0}));
  EXPECT_EXIT(child, 0);
  FAILS(getpriority(PRIO_PROCESS, child), ESRCH);
}

TEST(timer_slack) {
  EXPECT_EQ(prctl(PR_GET_TIMERSLACK), 50000);
  OK(prctl(PR_SET_TIMERSLACK, MILLISECOND));
  EXPECT_TAKES(MILLISECOND, sleep_for(MILLISECOND));
  IN_CHILD {
    OK(prctl(PR_SET_TIMERSLACK, 7));
    EXPECT_EQ(prctl(PR_GET_TIMERSLACK), 7);
    OK(prctl(PR_SET_TIMERSLACK, 0));
    EXPECT_EQ(prctl(PR_GET_TIMERSLACK), MILLISECOND);
  }
}

PROGRAM(expect_no_barrier) { FAILS(barrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ), EPERM); }

TEST(barrier_registration_goes_with_the_memory) {
  OK(barrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ));
  IN_CHILD {
    OK(barrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ));
    execute(COMMAND("expect_no_barrier"));
  }
}
