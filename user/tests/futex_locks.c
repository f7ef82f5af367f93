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
