/* Futexes, and passing the core between tasks. An operation is a round trip. */
#include <sched.h>

#include "bench/calls/calls.h"
#include "lib/futex.h"

enum { FIRST, SECOND };

struct turn {
  atomic_int whose;
  int flags;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
};

void wake_nobody(struct worker* self) { MUST(futex(self->fds, FUTEX_WAKE_PRIVATE, 1, NULL)); }

static void wait_too_late(struct worker* self) {
  if (futex(self->fds, FUTEX_WAIT_PRIVATE, 1, NULL) == 0 || errno != EAGAIN)
    err(EXIT_FAILURE, "futex");
}

static void start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  MUST_BE_ZERO(pthread_create(&thread, NULL, body, argument));
}

static void start_process(void* (*body)(void*), void* argument) {
  if (MUST(fork()) == 0) body(argument);
}

static struct turn* new_turn(struct worker* self, int flags) {
  struct turn* turn = mmap(NULL, sizeof *turn, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (turn == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  turn->flags = flags;
  return self->state = turn;
}

static void await_turn(struct turn* turn, int player) {
  while (turn->whose != player) {
    if (futex(&turn->whose, FUTEX_WAIT | turn->flags, !player, NULL) < 0 && errno != EAGAIN)
      err(EXIT_FAILURE, "futex");
  }
}

static void give_turn(struct turn* turn, int player) {
  turn->whose = player;
  MUST(futex(&turn->whose, FUTEX_WAKE | turn->flags, 1, NULL));
}

static void* return_turns(void* turn) {
  for (;;) {
    await_turn(turn, SECOND);
    give_turn(turn, FIRST);
  }
  return NULL;
}

static void start_futex_thread(struct worker* self) {
  start_thread(return_turns, new_turn(self, FUTEX_PRIVATE_FLAG));
}

static void start_futex_process(struct worker* self) {
  start_process(return_turns, new_turn(self, 0));
}

static void lend_turn(struct worker* self) {
  give_turn(self->state, SECOND);
  await_turn(self->state, FIRST);
}

static void play_by_condition(struct turn* turn, int player) {
  MUST_BE_ZERO(pthread_mutex_lock(&turn->mutex));
  while (turn->whose != player) MUST_BE_ZERO(pthread_cond_wait(&turn->changed, &turn->mutex));
  turn->whose = !player;
  MUST_BE_ZERO(pthread_mutex_unlock(&turn->mutex));
  MUST_BE_ZERO(pthread_cond_signal(&turn->changed));
}

static void* play_second(void* turn) {
  for (;;) play_by_condition(turn, SECOND);
  return NULL;
}

static void start_condition_thread(struct worker* self) {
  start_thread(play_second, new_turn(self, 0));
}

static void play_first(struct worker* self) { play_by_condition(self->state, FIRST); }

static void* echo(void* argument) {
  const int* fds = argument;
  for (char byte; MUST(read(fds[0], &byte, 1)) == 1;) MUST_MOVE(write(fds[1], &byte, 1), 1);
  _exit(EXIT_SUCCESS);
}

static void start_echo(struct worker* self) {
  int there[2];
  int back[2];
  MUST(pipe(there));
  MUST(pipe(back));
  start_process(echo, (int[]){there[0], back[1]});
  self->fds[0] = back[0];
  self->fds[1] = there[1];
}

static void start_tcp_echo(struct worker* self) {
  self->size = 1;
  open_tcp(self);
  start_process(echo, (int[]){self->fds[0], self->fds[0]});
  self->fds[0] = self->fds[1];
}

static void hear_echo(struct worker* self) {
  char byte = 'x';
  MUST_MOVE(write(self->fds[1], &byte, 1), 1);
  MUST_MOVE(read(self->fds[0], &byte, 1), 1);
}

static void call_yield(struct worker* self) {
  (void)self;
  MUST(sched_yield());
}

static void* keep_yielding(void* self) {
  for (;;) call_yield(self);
  return NULL;
}

static void start_yielding_thread(struct worker* self) { start_thread(keep_yielding, self); }

const struct mode switch_modes[] = {
    {"futex-wake", "FUTEX_WAKE, with no waiter", .operate = wake_nobody},
    {"futex-wait", "FUTEX_WAIT, on a word that has changed", .operate = wait_too_late},
    {"futex-threads", "a futex round trip between threads", .prepare = start_futex_thread,
     .operate = lend_turn},
    {"futex-shared", "a futex round trip between processes", .prepare = start_futex_process,
     .operate = lend_turn},
    {"condition", "a round trip through a condition variable", .prepare = start_condition_thread,
     .operate = play_first},
    {"pipe-echo", "a pipe round trip between processes", .prepare = start_echo,
     .operate = hear_echo},
    {"tcp-echo", "a loopback TCP round trip between processes", .prepare = start_tcp_echo,
     .operate = hear_echo},
    {"yield", "sched_yield, alone", .operate = call_yield},
    {"yield-threads", "sched_yield, to a thread that yields back", .prepare = start_yielding_thread,
     .operate = call_yield},
    {0},
};
