/* The futexes that know their owner, which are behind PTHREAD_PRIO_INHERIT. */
#include "lib/futex.h"
#include "tests/test.h"

TEST(errors) {
  int word = 0;
  OK(futex(&word, FUTEX_LOCK_PI, 0, NULL));
  EXPECT_EQ(word, gettid());
  FAILS(futex(&word, FUTEX_LOCK_PI, 0, NULL), EDEADLK);
  OK(futex(&word, FUTEX_UNLOCK_PI, 0, NULL));
  EXPECT_EQ(word, 0);

  CHILD(owner) { sleep_for_ever(); }
  word = owner;
  FAILS(futex(&word, FUTEX_UNLOCK_PI, 0, NULL), EPERM);
  FAILS(futex(&word, FUTEX_TRYLOCK_PI, 0, NULL), EAGAIN);
  const long deadline = now_on(CLOCK_REALTIME) + 10 * MILLISECOND;
  FAILS(futex(&word, FUTEX_LOCK_PI, 0, DURATION(deadline)), ETIMEDOUT);
  kill_and_reap(owner);
  FAILS(futex(&word, FUTEX_LOCK_PI, 0, NULL), ESRCH);
}

static pthread_mutex_t* make_mutex(int robustness) {
  pthread_mutex_t* mutex = (pthread_mutex_t*)map_shared(PAGE);
  pthread_mutexattr_t attributes = {0};
  RETURNS(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT), 0);
  RETURNS(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED), 0);
  RETURNS(pthread_mutexattr_setrobust(&attributes, robustness), 0);
  RETURNS(pthread_mutex_init(mutex, &attributes), 0);
  return mutex;
}

enum { THREADS = 4, ROUNDS = 500 };
static pthread_mutex_t* counter_lock;
static int counter;

static void count_under_lock(__attribute__((unused)) int index) {
  for (int round = 0; round < ROUNDS; round++) {
    RETURNS(pthread_mutex_lock(counter_lock), 0);
    const int seen = counter;
    sched_yield();
    counter = seen + 1;
    RETURNS(pthread_mutex_unlock(counter_lock), 0);
  }
}

TEST(excludes) {
  counter_lock = make_mutex(PTHREAD_MUTEX_STALLED);
  run_threads(THREADS, count_under_lock);
  EXPECT_EQ(counter, THREADS * ROUNDS);
}

TEST(passes_on_from_a_dead_owner) {
  pthread_mutex_t* mutex = make_mutex(PTHREAD_MUTEX_ROBUST);
  CHILD(owner) {
    RETURNS(pthread_mutex_lock(mutex), 0);
    sleep_for_ever();
  }
  await_state(owner, 'S');
  CHILD(waiter) { RETURNS(pthread_mutex_lock(mutex), EOWNERDEAD); }
  await_state(waiter, 'S');
  kill_and_reap(owner);
  EXPECT_EXIT(waiter, 0);
}

/* Starts a process that takes the lock, with no robust list, and then sleeps. */
static pid_t start_owner(int* word) {
  CHILD(owner) {
    OK(futex(word, FUTEX_LOCK_PI, 0, NULL));
    sleep_for_ever();
  }
  await_state(owner, 'S');
  return owner;
}

static pid_t start_heir(int* word, int expected_flags) {
  CHILD(heir) {
    OK(futex(word, FUTEX_LOCK_PI, 0, NULL));
    EXPECT_EQ(*word, gettid() | expected_flags);
  }
  await_state(heir, 'S');
  return heir;
}

TEST(passes_on_without_a_robust_list) {
  int* word = (int*)map_shared(PAGE);
  const pid_t owner = start_owner(word), quitter = start_owner(word);
  const pid_t first = start_heir(word, FUTEX_WAITERS | FUTEX_OWNER_DIED);
  const pid_t second = start_heir(word, FUTEX_WAITERS | FUTEX_OWNER_DIED);
  kill_and_reap(quitter);
  kill_and_reap(owner);
  EXPECT_EXIT(first, 0);
  EXPECT_EXIT(second, 0);
}

TEST(passes_on_from_an_heir_that_dies) {
  int* word = (int*)map_shared(PAGE);
  OK(futex(word, FUTEX_LOCK_PI, 0, NULL));
  const pid_t first = start_heir(word, FUTEX_WAITERS);
  const pid_t second = start_heir(word, FUTEX_WAITERS | FUTEX_OWNER_DIED);
  OK(futex(word, FUTEX_UNLOCK_PI, 0, NULL));
  EXPECT_EXIT(first, 0);
  EXPECT_EXIT(second, 0);
}

PROGRAM(sleep_without_locks) { sleep_for_ever(); }

TEST(passes_on_at_exec) {
  int* word = (int*)map_shared(PAGE);
  const struct ends go = make_pipe(0);
  CHILD(owner) {
    OK(futex(word, FUTEX_LOCK_PI, 0, NULL));
    take(go.reader, 1);
    execute(COMMAND("sleep_without_locks"));
  }
  await_state(owner, 'S');
  const pid_t heir = start_heir(word, FUTEX_WAITERS | FUTEX_OWNER_DIED);
  PUT(go.writer, "x");
  EXPECT_EXIT(heir, 0);
}

TEST(finds_a_deadlock) {
  int* words = (int*)map_shared(PAGE);
  pid_t links[2];
  OK(futex(&words[0], FUTEX_LOCK_PI, 0, NULL));
  for (int index = 0; index < COUNT_OF(links); index++) {
    CHILD(link) {
      OK(futex(&words[index + 1], FUTEX_LOCK_PI, 0, NULL));
      OK(futex(&words[index], FUTEX_LOCK_PI, 0, NULL));
    }
    await_state(links[index] = link, 'S');
  }
  FAILS(futex(&words[2], FUTEX_LOCK_PI, 0, NULL), EDEADLK);
  OK(futex(&words[0], FUTEX_UNLOCK_PI, 0, NULL));
  for (int index = 0; index < COUNT_OF(links); index++) EXPECT_EXIT(links[index], 0);
}
