/* Timers and clocks beyond the everyday: processor time, a clock that is set, and the vDSO. */
#include <sys/auxv.h>

#include "tests/test.h"

#define HOUR (3600 * SECOND)

static timer_t start_timer(clockid_t clock, int flags, long value, long interval) {
  timer_t timer;
  OK(timer_create(clock, &(struct sigevent){.sigev_signo = SIGUSR1}, &timer));
  OK(timer_settime(timer, flags, &(struct itimerspec){*DURATION(interval), *DURATION(value)}, 0));
  return timer;
}

TEST(on_processor_time) {
  const clockid_t clocks[] = {CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
  count_signal(SIGUSR1, 0);
  for (int index = 0; index < COUNT_OF(clocks); index++) {
    const long started = now_on(clocks[index]);
    start_timer(clocks[index], 0, 20 * MILLISECOND, 0);
    while (deliveries[SIGUSR1] == index) continue;
    EXPECT_GE(now_on(clocks[index]) - started, 20 * MILLISECOND);
  }
}

TEST(profiling) {
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  count_signal(SIGPROF, 0);
  count_signal(SIGVTALRM, 0);
  OK(setitimer(ITIMER_PROF, &often, NULL));
  OK(setitimer(ITIMER_VIRTUAL, &often, NULL));
  while (deliveries[SIGPROF] < 3 || deliveries[SIGVTALRM] < 3) continue;
  IN_CHILD {
    struct itimerval inherited;
    OK(getitimer(ITIMER_PROF, &inherited));
    EXPECT_EQ(inherited.it_interval.tv_usec, 0);
  }
}

static void spend_processor_time(__attribute__((unused)) int index) {
  while (now_on(CLOCK_THREAD_CPUTIME_ID) < 10 * MILLISECOND) continue;
}

TEST(process_clock_keeps_the_time_of_ended_threads) {
  run_threads(3, spend_processor_time);
  sleep_for(10 * MILLISECOND);
  EXPECT_GE(now_on(CLOCK_PROCESS_CPUTIME_ID), 30 * MILLISECOND);
}

TEST(tiny_interval_counts_overruns) {
  block(SIGUSR1);
  timer_t timer = start_timer(CLOCK_MONOTONIC, 0, 1, 100);
  sleep_for(10 * MILLISECOND);
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), NULL), SIGUSR1);
  EXPECT_GE(timer_getoverrun(timer), 10 * MILLISECOND / 100 - 1);
}

TEST(distant_time_does_not_overflow) {
  struct itimerspec setting = {{0, 0}, {LONG_MAX, 0}};
  timer_t timer = start_timer(CLOCK_REALTIME, 0, 0, 0);
  OK(timer_settime(timer, 0, &setting, NULL));
  sleep_for(5 * MILLISECOND);
  OK(timer_gettime(timer, &setting));
  EXPECT_GT(setting.it_value.tv_sec, INT_MAX);
}

static void move_wall_clock(long by) {
  const long then = now_on(CLOCK_REALTIME) + by;
  OK(clock_settime(CLOCK_REALTIME, DURATION(then)));
}

TEST(setting_the_clock_moves_only_absolute_deadlines) {
  struct itimerspec left;
  const long deadline = now_on(CLOCK_REALTIME) + HOUR / 2;
  block(SIGUSR1);
  start_timer(CLOCK_REALTIME, TIMER_ABSTIME, deadline, 0);
  timer_t relative = start_timer(CLOCK_REALTIME, 0, HOUR / 2, 0);
  CHILD(sleeper) {
    RETURNS(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, DURATION(deadline), NULL), 0);
  }
  await_state(sleeper, 'S');
  move_wall_clock(HOUR);
  EXPECT_EXIT(sleeper, 0);
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), NULL), SIGUSR1);
  move_wall_clock(-HOUR);
  OK(timer_gettime(relative, &left));
  EXPECT_GT(nanoseconds_of(left.it_value), HOUR / 4);
}

TEST(vdso_agrees_with_the_kernel) {
  const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME};
  EXPECT(getauxval(AT_SYSINFO_EHDR));
  for (int round = 0; round < 300; round++) {
    const clockid_t clock = clocks[round % COUNT_OF(clocks)];
    struct timespec kernel;
    const long before = now_on(clock);
    OK(syscall(SYS_clock_gettime, clock, &kernel));
    EXPECT_LE(before, nanoseconds_of(kernel));
    EXPECT_LE(nanoseconds_of(kernel), now_on(clock));
  }
  FAILS(clock_gettime(99, &(struct timespec){0}), EINVAL);
}
