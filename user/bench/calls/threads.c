/* The lives of threads. */
#include <sched.h>

#include "bench/calls/calls.h"
#include "bench/crowds.h"

static void* do_nothing(void* argument) { return argument; }

void start_and_join_thread(struct worker* self) {
  pthread_t thread;
  MUST_BE_ZERO(pthread_create(&thread, NULL, do_nothing, self));
  MUST_BE_ZERO(pthread_join(thread, NULL));
}

void become_threaded(struct worker* self) {
  (void)self;
  add_threads(1);
}

static void start_and_join_many(struct worker* self) {
  add_threads(self->size);
  remove_threads(self->size);
}

static void fork_threaded_child(struct worker* self) {
  pid_t child = MUST(fork());
  if (child == 0) {
    start_and_join_thread(self);
    _exit(EXIT_SUCCESS);
  }
  wait_for(child);
}

static void renew_affinity(struct worker* self) {
  (void)self;
  cpu_set_t cpus;
  MUST(sched_getaffinity(0, sizeof cpus, &cpus));
  MUST(sched_setaffinity(0, sizeof cpus, &cpus));
}

const struct mode thread_modes[] = {
    {"thread", "pthread_create + pthread_join", .operate = start_and_join_thread},
    {"many-threads", "start N threads, and then wake and join them", .size = 100,
     .operate = start_and_join_many},
    {"first-thread", "fork + wait, for a child that starts and joins a thread",
     .operate = fork_threaded_child},
    {"affinity", "sched_getaffinity + sched_setaffinity", .operate = renew_affinity},
    {0},
};
