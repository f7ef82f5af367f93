/* A program to debug. It forks, runs two threads, changes a variable, and crashes if asked to. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_started, finished;
static volatile long counter;

static long square(long number) { return number * number; }

/* A thread may have been stopped inside the first wait. It must run again to reach the second. */
static void meet_twice(void) {
  pthread_barrier_wait(&finished);
  pthread_barrier_wait(&finished);
}

static void* work(void* number) {
  pthread_barrier_wait(&all_started);
  if ((long)number == 7) meet_twice(), pause();
  return (void*)square((long)number); /* NOLINT(performance-no-int-to-ptr) */
}

/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
static void crash(volatile int* nowhere) { *nowhere = 1; }

int main(int argc, __attribute__((unused)) char** argv) {
  if (fork() == 0) execl("/bin/echo", "echo", "child", NULL);
  wait(NULL);
  pthread_t worker, sleeper;
  pthread_barrier_init(&all_started, NULL, 3);
  pthread_barrier_init(&finished, NULL, 2);
  pthread_create(&worker, NULL, work, (void*)6);
  pthread_create(&sleeper, NULL, work, (void*)7);
  pthread_barrier_wait(&all_started);
  void* result;
  pthread_join(worker, &result);
  counter = (long)result;
  if (argc > 1) crash(NULL);
  /* gdb complains if the process ends before it has resumed every thread. */
  meet_twice();
  return 3;
}
