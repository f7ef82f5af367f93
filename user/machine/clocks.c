/* The first CPU and each other one pass a reading of the clock to and fro. No reading may be below
 * the one that was received before it, and the least gap each way bounds their disagreement. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/clock.h"
#include "lib/cpus.h"
#include "machine/probe.h"

enum { MOST_ROUNDS = 10000 };
static const double SECONDS_FOR_EACH_CPU = 0.02;

enum side { FIRST, OTHER, NEITHER };

static struct {
  _Atomic enum side turn;
  long reading;
} ball;
static long least_gap[2]; /* in nanoseconds, by the side that received */

static long nanoseconds(void) {
  struct timespec now;
  MUST(clock_gettime(CLOCK_MONOTONIC, &now));
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool receive(enum side side) {
  while (ball.turn == !side) __builtin_ia32_pause();
  if (ball.turn == NEITHER) return false;
  const long now = nanoseconds();
  least_gap[side] = MIN(least_gap[side], now - ball.reading);
  return true;
}

static void send(enum side to) {
  ball.reading = nanoseconds();
  ball.turn = to;
}

static void* return_every_ball(void* cpu) {
  pin_to_cpu((int)(long)cpu);
  while (receive(OTHER)) send(FIRST);
  return NULL;
}

static void play_with(long cpu) {
  least_gap[FIRST] = least_gap[OTHER] = LONG_MAX;
  ball.turn = FIRST;
  pthread_t other;
  MUST_BE_ZERO(pthread_create(&other, NULL, return_every_ball, (void*)cpu));
  double end = 0;
  for (int round = 0; round < MOST_ROUNDS; round++) {
    send(OTHER);
    receive(FIRST);
    if (round == 0) end = monotonic_seconds() + SECONDS_FOR_EACH_CPU;
    if (round > 0 && monotonic_seconds() > end) break;
  }
  ball.turn = NEITHER;
  MUST_BE_ZERO(pthread_join(other, NULL));
}

bool probe_clocks(void) {
  pin_to_cpu(0);
  long bound = 0;
  for (int cpu = 1; cpu < cpu_count(); cpu++) {
    play_with(cpu);
    const long ahead = -least_gap[FIRST], behind = -least_gap[OTHER];
    if (ahead > 0 || behind > 0) {
      printf("CPU %d is at least %ld ns %s CPU 0\n", cpu, MAX(ahead, behind),
             ahead > behind ? "ahead of" : "behind");
      return false;
    }
    bound = MAX(bound, MAX(least_gap[FIRST], least_gap[OTHER]));
  }
  printf("every CPU is within %ld ns of CPU 0\n", bound);
  return true;
}
