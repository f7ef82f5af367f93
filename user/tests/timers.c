/* Timers and clocks beyond the everyday: processor time, a clock that is set, and the vDSO. */
#include <sys/auxv.h>
#include <sys/timerfd.h>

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

TEST(thousands_that_are_neglected_leave_time_to_run) {
  enum { TIMERS = 3000 };
  const long period = MILLISECOND / 10;
  set_limit(RLIMIT_SIGPENDING, 2L * TIMERS);
  block(SIGUSR1);
  for (int count = 0; count < TIMERS; count++) start_timer(CLOCK_MONOTONIC, 0, period, period);
  sleep_for(20 * MILLISECOND);
  siginfo_t info;
  for (int count = 0; count < 10; count++) {
    EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), &info), SIGUSR1);
    EXPECT_GE(info.si_overrun, 100);
  }
}

TEST(goes_on_once_its_signal_is_heeded) {
  set_handler(SIGUSR1, SIG_IGN, 0);
  start_timer(CLOCK_MONOTONIC, 0, MILLISECOND, MILLISECOND);
  sleep_for(10 * MILLISECOND);
  block(SIGUSR1);
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), NULL), SIGUSR1);
  unblock(SIGUSR1);
  sleep_for(10 * MILLISECOND);
  count_signal(SIGUSR1, 0);
  await_count(&deliveries[SIGUSR1], 3);
}

/* Enough of them that any table of timers must grow while the other threads use it. */
static void keep_own_timers(int index) {
  enum { COUNT = 300 };
  timer_t timers[COUNT];
  struct itimerspec setting;
  for (int i = 0; i < COUNT; i++) {
    OK(timer_create(CLOCK_MONOTONIC, NULL, &timers[i]));
    setting = (struct itimerspec){.it_interval = {index, i}, .it_value.tv_sec = 1000};
    OK(timer_settime(timers[i], 0, &setting, NULL));
  }
  for (int i = 0; i < COUNT; i++) {
    OK(timer_gettime(timers[i], &setting));
    EXPECT_EQ(nanoseconds_of(setting.it_interval), index * SECOND + i);
    OK(timer_delete(timers[i]));
  }
}

TEST(threads_keep_their_own) { run_threads(3, keep_own_timers); }

TEST(setting_the_same_time_again) {
  const struct itimerspec past = {.it_value.tv_nsec = 1};
  const struct itimerspec distant = {.it_interval.tv_sec = 7, .it_value.tv_sec = 1L << 30};
  struct itimerspec old;
  timer_t timer;
  count_signal(SIGALRM, 0);
  OK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
  int fd = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  for (int round = 0; round < 2; round++) {
    OK(timer_settime(timer, TIMER_ABSTIME, &distant, &old));
    EXPECT(old.it_interval.tv_sec == 7 * round && (old.it_value.tv_sec > 0) == round);
    OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &distant, &old));
    EXPECT(old.it_interval.tv_sec == 7 * round && (old.it_value.tv_sec > 0) == round);
  }
  for (int round = 1; round <= 2; round++) {
    uint64_t expiries;
    OK(timer_settime(timer, TIMER_ABSTIME, &past, NULL));
    await_count(&deliveries[SIGALRM], round);
    OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &past, NULL));
    OK(read(fd, &expiries, sizeof expiries));
    EXPECT_EQ(expiries, 1);
  }
}

TEST(silent_one_still_runs_down) {
  timer_t timer;
  struct itimerspec left;
  OK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer));
  OK(timer_settime(timer, 0, &(struct itimerspec){.it_value = *DURATION(MILLISECOND)}, NULL));
  sleep_for(2 * MILLISECOND);
  OK(timer_gettime(timer, &left));
  EXPECT_EQ(nanoseconds_of(left.it_value), 0);
}

PROGRAM(expect_no_timer_signal) {
  EXPECT(!is_pending(SIGUSR1));
  EXPECT(is_pending(SIGUSR2));
}

TEST(exec_drops_its_pending_signal) {
  IN_CHILD {
    block(SIGUSR1);
    block(SIGUSR2);
    OK(kill(getpid(), SIGUSR2));
    start_timer(CLOCK_MONOTONIC, 0, 1, 0);
    while (!is_pending(SIGUSR1)) continue;
    execute(COMMAND("expect_no_timer_signal"));
  }
}

static void* start_own_timer(void* unused) {
  (void)unused;
  return start_timer(CLOCK_THREAD_CPUTIME_ID, 0, HOUR, 0);
}

TEST(on_the_time_of_an_ended_thread) {
  timer_t timer = join_thread(start_thread(start_own_timer, NULL));
  const struct itimerspec setting = {.it_value = *DURATION(HOUR)};
  while (MAY_FAIL(timer_settime(timer, 0, &setting, NULL), ESRCH)) continue;
  OK(timer_delete(timer));
}

static long microseconds_of(struct timeval time) { return time.tv_sec * 1000000 + time.tv_usec; }

static void watch_times_or_switch(int index) {
  long exact = 0, user = 0, system = 0;
  for (int round = 0; round < 300; round++) {
    if (index > 0) sleep_for(1);
    struct rusage usage;
    OK(getrusage(RUSAGE_SELF, &usage));
    const long now = now_on(CLOCK_PROCESS_CPUTIME_ID);
    EXPECT_GE(now, exact);
    EXPECT_GE(microseconds_of(usage.ru_utime), user);
    EXPECT_GE(microseconds_of(usage.ru_stime), system);
    exact = now, user = microseconds_of(usage.ru_utime), system = microseconds_of(usage.ru_stime);
  }
  EXPECT_GT(user + system, 0);
}

TEST(processor_time_never_goes_back) { run_threads(3, watch_times_or_switch); }
