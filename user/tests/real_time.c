/* SCHED_FIFO and SCHED_RR. */
#include "tests/runner/real_time.h"

#include "lib/futex.h"
#include "tests/runner/proc.h"
#include "tests/test.h"

static int policy_of(pid_t pid) { return (int)OK(syscall(SYS_sched_getscheduler, pid)); }

static int priority_of(pid_t pid) {
  int priority;
  OK(syscall(SYS_sched_getparam, pid, &priority));
  return priority;
}

static long slice_of(pid_t pid) {
  struct timespec slice;
  OK(sched_rr_get_interval(pid, &slice));
  return nanoseconds_of(slice);
}

static void spin_until(const atomic_int* flag) {
  while (!*flag) continue;
}

TEST(settings_are_read_back) {
  OK(set_scheduler(0, SCHED_FIFO, 7));
  EXPECT_EQ(policy_of(0), SCHED_FIFO);
  EXPECT_EQ(priority_of(0), 7);
  EXPECT_EQ(priority_in_force(getpid()), 7);
  EXPECT_EQ(stat_field("/proc/self/stat", 40), 7);
  EXPECT_EQ(slice_of(0), 0);
  EXPECT_EQ(number_at("/proc/self/timerslack_ns", 1), 0);

  uint32_t attributes[12] = {sizeof attributes, SCHED_RR, [5] = 9};
  OK(syscall(SYS_sched_setattr, 0, attributes, 0));
  EXPECT_EQ(slice_of(0), 100 * MILLISECOND);
  OK(syscall(SYS_sched_setparam, 0, &(int){11}));
  OK(syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0));
  EXPECT_EQ(attributes[1], SCHED_RR);
  EXPECT_EQ(attributes[5], 11);

  FAILS(set_scheduler(0, SCHED_FIFO, 0), EINVAL);
  FAILS(set_scheduler(0, SCHED_FIFO, 100), EINVAL);
  FAILS(set_scheduler(0, SCHED_OTHER, 1), EINVAL);
  OK(set_scheduler(0, SCHED_OTHER, 0));
  EXPECT_EQ(priority_in_force(getpid()), 0);
  EXPECT_GT(number_at("/proc/self/timerslack_ns", 1), 0);
}

TEST(is_inherited_unless_reset) {
  OK(set_scheduler(0, SCHED_RR, 5));
  IN_CHILD { EXPECT(policy_of(0) == SCHED_RR && priority_of(0) == 5); }
  OK(set_scheduler(0, SCHED_RR | SCHED_RESET_ON_FORK, 5));
  IN_CHILD { EXPECT(policy_of(0) == SCHED_OTHER && priority_in_force(getpid()) == 0); }
}

TEST(needs_a_limit_or_privilege) {
  IN_CHILD {
    OK(set_scheduler(0, SCHED_FIFO, 20));
    become(USER);
    FAILS(set_scheduler(0, SCHED_FIFO, 21), EPERM);
    FAILS(set_scheduler(0, SCHED_RR, 20), EPERM);
    OK(set_scheduler(0, SCHED_FIFO, 19));
    OK(set_scheduler(0, SCHED_OTHER, 0));
    FAILS(set_scheduler(0, SCHED_FIFO, 1), EPERM);
  }
  IN_CHILD {
    OK(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){10, 10}));
    become(USER);
    OK(set_scheduler(0, SCHED_RR, 10));
    FAILS(set_scheduler(0, SCHED_RR, 11), EPERM);
    FAILS(set_scheduler(getppid(), SCHED_RR, 1), EPERM);
  }
}

TEST(highest_runs_first) {
  become_boss();
  CHILD_UNDER(low, SCHED_FIFO, 10) { note('l'); }
  CHILD_UNDER(high, SCHED_RR, 30) { note('h'); }
  CHILD_UNDER(middle, SCHED_FIFO, 20) { note('m'); }
  CHILD_UNDER(raised, SCHED_FIFO, 5) { note('r'); }
  OK(set_scheduler(raised, SCHED_FIFO, 25));
  OK(sched_yield());
  note('B');
  reap_all();
  EXPECT_TEXT(events(), "Bhrml");
}

TEST(changes_take_effect_at_once) {
  become_boss();
  CHILD_UNDER(raised, SCHED_FIFO, 10) { note('r'); }
  CHILD_UNDER(passed, SCHED_FIFO, 10) { note('p'); }
  OK(set_scheduler(raised, SCHED_FIFO, BOSS + 1));
  note('1');
  OK(set_scheduler(0, SCHED_FIFO, 5));
  note('2');
  reap_all();
  EXPECT_TEXT(events(), "r1p2");
}

TEST(yielding_goes_behind_equals) {
  become_boss();
  CHILD(first) { note('a'), sched_yield(), note('A'); }
  CHILD(second) { note('b'), sched_yield(), note('B'); }
  reap_all();
  EXPECT_TEXT(events(), "abAB");
}

TEST(a_preempted_thread_keeps_its_place) {
  become_boss();
  struct ends bell = make_pipe(0);
  CHILD_UNDER(urgent, SCHED_FIFO, BOSS + 1) { take(bell.reader, 1), note('u'); }
  let_run(urgent);
  CHILD(equal) { note('e'); }
  PUT(bell.writer, "!");
  note('B');
  reap_all();
  EXPECT_TEXT(events(), "uBe");
}

TEST(only_round_robin_takes_turns) {
  become_boss();
  atomic_int* has_run = (atomic_int*)map_shared(PAGE);
  CHILD(equal) { *has_run = 1; }
  const long start = now_on(CLOCK_THREAD_CPUTIME_ID);
  while (now_on(CLOCK_THREAD_CPUTIME_ID) - start < 150 * MILLISECOND) EXPECT(!*has_run);
  OK(set_scheduler(0, SCHED_RR, BOSS));
  spin_until(has_run);
  reap_all();
}

TEST(a_spinner_leaves_time_for_others) {
  become_boss();
  atomic_int* has_run = (atomic_int*)map_shared(PAGE);
  CHILD_UNDER(ordinary, SCHED_OTHER, 0) { *has_run = 1; }
  spin_until(has_run);
  reap_all();
}

/* The boss holds the first CPU, and a lower spinner the second. */
TEST(moves_to_a_cpu_that_runs_less) {
  if (cpu_count() < 2) return;
  become_boss();
  atomic_int* flags = (atomic_int*)map_shared(PAGE);
  CHILD(low) {
    pin_to_cpu(1);
    OK(set_scheduler(0, SCHED_FIFO, 10));
    flags[0] = 1;
    spin_until(&flags[1]);
  }
  while (!flags[0]) sleep_for(MILLISECOND);
  struct ends bell = make_pipe(0);
  CHILD_UNDER(middle, SCHED_FIFO, 20) { take(bell.reader, 1), flags[1] = 1; }
  let_run(middle);
  cpu_set_t both, second;
  OK(sched_getaffinity(0, sizeof both, &both));
  OK(sched_getaffinity(low, sizeof second, &second));
  CPU_OR(&both, &both, &second);
  OK(sched_setaffinity(middle, sizeof both, &both));
  let_run(middle);
  PUT(bell.writer, "!");
  spin_until(&flags[1]);
  reap_all();
}

TEST(leaves_a_cpu_that_it_may_no_longer_use) {
  cpu_set_t others, own;
  OK(sched_getaffinity(0, sizeof others, &others));
  if (cpu_count() < 2) return;
  become_boss();
  OK(sched_getaffinity(0, sizeof own, &own));
  CPU_XOR(&others, &others, &own);
  atomic_int* has_run = (atomic_int*)map_shared(PAGE);
  CHILD(equal) { *has_run = 1; }
  OK(sched_setaffinity(equal, sizeof others, &others));
  spin_until(has_run);
  reap_all();
}

TEST(running_without_sleep_is_limited) {
  DIES_OF(SIGKILL) {
    count_signal(SIGXCPU, 0);
    OK(setrlimit(RLIMIT_RTTIME, &(struct rlimit){10000, 60000}));
    OK(set_scheduler(0, SCHED_FIFO, 1));
    spin_until(&deliveries[SIGXCPU]);
    make_file("warned", "");
    spin_until(&deliveries[SIGKILL]);
  }
  EXPECT(exists("warned"));
}

TEST(futexes_wake_the_highest) {
  become_boss();
  int* word = (int*)map_shared(PAGE);
  const int priorities[] = {0, 10, 30, 20, 30};
  for (int index = 0; index < COUNT_OF(priorities); index++) {
    CHILD_UNDER(waiter, priorities[index] ? SCHED_FIFO : SCHED_OTHER, priorities[index]) {
      OK(futex(word, FUTEX_WAIT, 0, NULL));
      note((char)('0' + index));
    }
    let_run(waiter);
  }
  for (int index = 0; index < COUNT_OF(priorities); index++) {
    EXPECT_EQ(futex(word, FUTEX_WAKE, 1, NULL), 1);
    OK(wait(NULL));
  }
  EXPECT_TEXT(events(), "24310");
}

TEST(waiting_for_a_cpu_is_counted) {
  become_boss();
  struct ends bell = make_pipe(0);
  CHILD_UNDER(waiter, SCHED_FIFO, 1) { take(bell.reader, 1); }
  const long start = now_on(CLOCK_THREAD_CPUTIME_ID);
  while (now_on(CLOCK_THREAD_CPUTIME_ID) - start < 40 * MILLISECOND) continue;
  let_run(waiter);
  EXPECT_GT(number_at(FORMAT("/proc/%d/schedstat", waiter), 2), 0);
  EXPECT_GT(number_after("/proc/schedstat", "timestamp"), 0);
  EXPECT(strstr(contents(FORMAT("/proc/%d/sched", waiter)), FORMAT("prio%41s:%21d\n", "", 98)));
  kill_and_reap(waiter);
}
