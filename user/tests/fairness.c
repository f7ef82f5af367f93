/* How tasks share a CPU. These compare CPU times, counts and medians, which a slow host spares. */
#include <sched.h>

#include "tests/test.h"

enum { SAMPLES = 21 };

static _Noreturn void spin(void) {
  for (;;) continue;
}

static void spin_for(long nanoseconds) {
  const long end = now_on(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
  while (now_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
}

static pid_t start_hog(void) {
  CHILD(hog) { spin(); }
  return hog;
}

static long cpu_time_of(pid_t pid) {
  clockid_t clock;
  RETURNS(clock_getcpuclockid(pid, &clock), 0);
  return now_on(clock);
}

static int compare(const void* one, const void* other) {
  return (*(const long*)one > *(const long*)other) - (*(const long*)one < *(const long*)other);
}

static long median_time(void (*operation)(void)) {
  long times[SAMPLES];
  for (int index = 0; index < SAMPLES; index++) {
    const long start = now_on(CLOCK_MONOTONIC);
    operation();
    times[index] = now_on(CLOCK_MONOTONIC) - start;
  }
  qsort(times, SAMPLES, sizeof *times, compare);
  return times[SAMPLES / 2];
}

static int to_echo[2], from_echo[2];

static pid_t start_echo(void) {
  OK(pipe(to_echo));
  OK(pipe(from_echo));
  CHILD(echo) {
    for (char byte; OK(read(to_echo[0], &byte, 1));) OK(write(from_echo[1], &byte, 1));
  }
  return echo;
}

static void round_trip(void) {
  char byte = 0;
  OK(write(to_echo[1], &byte, 1));
  OK(read(from_echo[0], &byte, 1));
}

static void nap(void) { sleep_for(MILLISECOND); }

/* Waiting for each busy task to have a turn would take 32 ms. */
TEST(sleeper_goes_ahead_of_busy_tasks) {
  pid_t hogs[8];
  pin_to_cpu(0);
  const pid_t echo = start_echo();
  for (int index = 0; index < COUNT_OF(hogs); index++) hogs[index] = start_hog();
  EXPECT_LT(median_time(nap), 16 * MILLISECOND);
  EXPECT_LT(median_time(round_trip), 16 * MILLISECOND);
  for (int index = 0; index < COUNT_OF(hogs); index++) OK(kill(hogs[index], SIGKILL));
  kill_and_reap(echo);
}

static long count_switches(void) {
  struct rusage usage;
  OK(getrusage(RUSAGE_SELF, &usage));
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

TEST(round_trip_leaves_the_cpu_once) {
  enum { TRIPS = 200 };
  pin_to_cpu(0);
  const pid_t echo = start_echo();
  const long before = count_switches();
  for (int trip = 0; trip < TRIPS; trip++) round_trip();
  EXPECT_LT(count_switches() - before, TRIPS * 3 / 2);
  kill_and_reap(echo);
}

/* The percentage of a CPU that a busy task gets while this one repeats a step. */
static long share_left_by(void (*step)(void)) {
  pin_to_cpu(0);
  const pid_t hog = start_hog();
  const long start = now_on(CLOCK_MONOTONIC), before = cpu_time_of(hog);
  for (int count = 0; count < 30; count++) step();
  const long share = 100 * (cpu_time_of(hog) - before) / (now_on(CLOCK_MONOTONIC) - start);
  kill_and_reap(hog);
  return share;
}

static void work_and_nap(void) {
  spin_for(2 * MILLISECOND);
  sleep_for(MILLISECOND / 20);
}

static void work_in_a_child(void) {
  IN_CHILD { spin_for(2 * MILLISECOND); }
}

TEST(short_sleeps_earn_no_more_than_a_share) { EXPECT_GT(share_left_by(work_and_nap), 20); }

TEST(short_lives_earn_no_more_than_a_share) { EXPECT_GT(share_left_by(work_in_a_child), 20); }

/* Each process of the ring sleeps nearly always, but one of them is always awake. */
TEST(ring_of_sleepers_earns_no_more_than_a_few_shares) {
  enum { RING = 200 };
  pid_t members[RING];
  pin_to_cpu(0);
  const struct ends first = make_pipe(0);
  for (int index = 0, from = first.reader; index < RING; index++) {
    const struct ends next = index == RING - 1 ? first : make_pipe(0);
    CHILD(member) {
      for (char byte; OK(read(from, &byte, 1));) OK(write(next.writer, &byte, 1));
    }
    members[index] = member;
    OK(close(from));
    if (index < RING - 1) OK(close(next.writer));
    from = next.reader;
  }
  const pid_t hog = start_hog();
  OK(write(first.writer, "x", 1));
  sleep_for(50 * MILLISECOND);
  const long start = now_on(CLOCK_MONOTONIC), before = cpu_time_of(hog);
  sleep_for(500 * MILLISECOND);
  const long share = 100 * (cpu_time_of(hog) - before) / (now_on(CLOCK_MONOTONIC) - start);
  for (int index = 0; index < RING; index++) OK(kill(members[index], SIGKILL));
  kill_and_reap(hog);
  EXPECT_GT(share, 18);
}

TEST(idle_policy_gets_next_to_nothing) {
  pin_to_cpu(0);
  const pid_t hog = start_hog();
  OK(syscall(SYS_sched_setscheduler, hog, SCHED_IDLE, &(int){0}));
  const long before = cpu_time_of(hog), own_before = now_on(CLOCK_THREAD_CPUTIME_ID);
  long its = 0, own = 0;
  /* A stall of the host may be charged to it, which the rounds after that make up for. */
  for (int round = 0; round < 50 && its * 8 >= own; round++) {
    spin_for(80 * MILLISECOND);
    its = cpu_time_of(hog) - before;
    own = now_on(CLOCK_THREAD_CPUTIME_ID) - own_before;
  }
  EXPECT_LT(its * 8, own);
  OK(kill(hog, SIGKILL));
}

/* Two tasks on each CPU is even by number, but here both of the heavy ones start on the first. The
 * other CPU is the last, which is in another socket if there is one. */
TEST(heavy_tasks_get_cpus_of_their_own) {
  if (cpu_count() < 2) return;
  cpu_set_t both, second;
  pin_to_cpu(cpu_count() - 1);
  OK(sched_getaffinity(0, sizeof second, &second));
  const pid_t light[] = {start_hog(), start_hog()};
  for (int index = 0; index < 2; index++) OK(setpriority(PRIO_PROCESS, light[index], 15));
  pin_to_cpu(0);
  OK(sched_getaffinity(0, sizeof both, &both));
  CPU_OR(&both, &both, &second);
  const pid_t heavy = start_hog();
  const int first_cpu = sched_getcpu();
  OK(sched_setaffinity(0, sizeof both, &both));
  const long deadline = now_on(CLOCK_MONOTONIC) + 10 * SECOND;
  while (sched_getcpu() == first_cpu) EXPECT_LT(now_on(CLOCK_MONOTONIC), deadline);
  for (int index = 0; index < 2; index++) OK(kill(light[index], SIGKILL));
  kill_and_reap(heavy);
}
