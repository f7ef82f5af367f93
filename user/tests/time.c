/* Clocks, sleeps and timers. */
#include <sys/timerfd.h>
#include <sys/times.h>

#include "tests/test.h"

enum { DELAY = 20 * MILLISECOND };

TEST(clocks_agree) {
  const long year_2020 = 1577836800;
  struct timeval day;
  long before = now_on(CLOCK_REALTIME_COARSE);
  long seconds = OK(syscall(SYS_time, NULL));
  OK(syscall(SYS_gettimeofday, &day, NULL));
  EXPECT_GT(before / SECOND, year_2020);
  EXPECT_GE(seconds, before / SECOND);
  EXPECT_GE(day.tv_sec, seconds);
  EXPECT_GE(now_on(CLOCK_REALTIME), day.tv_sec * SECOND + day.tv_usec * 1000);
  before = now_on(CLOCK_MONOTONIC_COARSE);
  EXPECT_GE(now_on(CLOCK_MONOTONIC), before);
  EXPECT_GE(now_on(CLOCK_BOOTTIME), before);
  FAILS(clock_gettime(99, DURATION(0)), EINVAL);
  FAILS(clock_getres(99, DURATION(0)), EINVAL);
}

TEST(never_runs_backwards_between_cpus) {
  long last = 0;
  for (int round = 0; round < 50; round++) {
    pin_to_cpu(round);
    long now = now_on(CLOCK_MONOTONIC);
    EXPECT_GE(now, last);
    last = now;
  }
}

TEST(sleep) {
  EXPECT_TAKES(DELAY, OK(nanosleep(DURATION(DELAY), NULL)));
  long deadline = now_on(CLOCK_REALTIME) + DELAY;
  RETURNS(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, DURATION(deadline), NULL), 0);
  EXPECT_GE(now_on(CLOCK_REALTIME), deadline);
  RETURNS(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, DURATION(0), NULL), 0);
  FAILS(nanosleep(&(struct timespec){0, SECOND}, NULL), EINVAL);
  FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
}

TEST(interrupted_sleep_says_what_is_left) {
  struct timespec left;
  keep_interrupting(0);
  FAILS(nanosleep(DURATION(1000 * SECOND), &left), EINTR);
  EXPECT_GT(left.tv_sec, 900);
  EXPECT_LE(left.tv_sec, 1000);
  FAILS(nanosleep(&(struct timespec){LONG_MAX, SECOND - 1}, NULL), EINTR);
}

TEST(alarm) {
  EXPECT_EQ(alarm(1000), 0);
  IN_CHILD { EXPECT_EQ(alarm(0), 0); }
  EXPECT_GT(alarm(0), 900);
  DIES_OF(SIGALRM) {
    OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1}, NULL));
    sleep_for_ever();
  }
  FAILS(setitimer(9, &(struct itimerval){0}, NULL), EINVAL);
}

TEST(interval_timer_repeats) {
  struct itimerval timer;
  EXPECT_TAKES(3 * DELAY, {
    keep_interrupting(0);
    while (deliveries[SIGALRM] < 3) pause();
  });
  OK(getitimer(ITIMER_REAL, &timer));
  EXPECT_EQ(timer.it_interval.tv_usec * 1000, DELAY);
}

TEST(cpu_time_is_charged) {
  struct rusage usage;
  struct tms ticks;
  CHILD(child) {
    count_signal(SIGPROF, 0);
    OK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 80000}, NULL));
    while (deliveries[SIGPROF] == 0) continue;
    EXPECT_GT(now_on(CLOCK_THREAD_CPUTIME_ID), DELAY);
    EXPECT_GT(now_on(CLOCK_PROCESS_CPUTIME_ID), DELAY);
  }
  EXPECT_EQ(wait4(child, NULL, 0, &usage), child);
  EXPECT(timerisset(&usage.ru_utime));
  OK(getrusage(RUSAGE_CHILDREN, &usage));
  EXPECT(timerisset(&usage.ru_utime));
  OK(times(&ticks));
  EXPECT_GT(ticks.tms_cutime, 0);
}

TEST(posix_timer) {
  timer_t timer;
  siginfo_t info;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  event.sigev_value.sival_int = 5;
  block(SIGUSR1);
  OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
  OK(timer_settime(timer, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL));
  sleep_for(DELAY);
  EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), &info), SIGUSR1);
  EXPECT_EQ(info.si_code, SI_TIMER);
  EXPECT_EQ(info.si_value.sival_int, 5);
  EXPECT_GT(timer_getoverrun(timer), 0);
  IN_CHILD { FAILS(timer_getoverrun(timer), EINVAL); }
  OK(timer_delete(timer));
  FAILS(timer_getoverrun(timer), EINVAL);
}

TEST(timerfd) {
  uint64_t count;
  struct itimerspec old;
  int fd = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  EXPECT_EQ(ready_events(fd), 0);
  EXPECT_TAKES(DELAY, {
    OK(timerfd_settime(fd, 0, &(struct itimerspec){{0, MILLISECOND}, {0, DELAY}}, NULL));
    EXPECT_EQ(read(fd, &count, sizeof count), sizeof count);
  });
  sleep_for(DELAY);
  EXPECT_EQ(read(fd, &count, sizeof count), sizeof count);
  EXPECT_GE(count, DELAY / MILLISECOND - 1);
  OK(timerfd_settime(fd, 0, &(struct itimerspec){0}, &old));
  EXPECT_EQ(old.it_interval.tv_nsec, MILLISECOND);
  EXPECT_EQ(ready_events(fd), 0);
}
