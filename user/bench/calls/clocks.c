/* Reading clocks and setting timers. */
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>

#include "bench/calls/calls.h"

static const struct itimerspec in_an_hour = {.it_value.tv_sec = 3600};
static const struct itimerspec never;

static void read_clock(clockid_t clock) {
  struct timespec now;
  MUST(clock_gettime(clock, &now));
}

static void read_monotonic(struct worker* self) {
  (void)self;
  read_clock(CLOCK_MONOTONIC);
}

static void read_coarse(struct worker* self) {
  (void)self;
  read_clock(CLOCK_REALTIME_COARSE);
}

static void read_process_time(struct worker* self) {
  (void)self;
  read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static void read_thread_time(struct worker* self) {
  (void)self;
  read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void read_in_kernel(struct worker* self) {
  (void)self;
  struct timespec now;
  MUST(syscall(SYS_clock_gettime, CLOCK_REALTIME, &now));
}

static void call_getrusage(struct worker* self) {
  (void)self;
  struct rusage usage;
  MUST(getrusage(RUSAGE_SELF, &usage));
}

static void create_timer(struct worker* self) {
  MUST(timer_create(CLOCK_MONOTONIC, NULL, &self->state));
}

static void set_timer(struct worker* self) {
  MUST(timer_settime(self->state, 0, &in_an_hour, NULL));
  MUST(timer_settime(self->state, 0, &never, NULL));
}

static void open_timer(struct worker* self) {
  self->fds[0] = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
}

static void set_timerfd(struct worker* self) {
  MUST(timerfd_settime(self->fds[0], 0, &in_an_hour, NULL));
  MUST(timerfd_settime(self->fds[0], 0, &never, NULL));
}

const struct mode clock_modes[] = {
    {"clock", "clock_gettime, monotonic", .operate = read_monotonic},
    {"clock-coarse", "clock_gettime, coarse", .operate = read_coarse},
    {"clock-call", "clock_gettime, without the vDSO", .operate = read_in_kernel},
    {"clock-process", "clock_gettime, the process's CPU time", .operate = read_process_time},
    {"clock-thread", "clock_gettime, the thread's CPU time", .operate = read_thread_time},
    {"getrusage", "getrusage", .operate = call_getrusage},
    {"timer", "timer_settime, arm + disarm", .prepare = create_timer, .operate = set_timer},
    {"timerfd", "timerfd_settime, arm + disarm", .prepare = open_timer, .operate = set_timerfd},
    {0},
};
