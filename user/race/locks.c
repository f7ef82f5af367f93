/* Four locks, each of which guards a counter: fcntl's record locks, or robust PI futexes. A state
 * holds the counters, and in `extra`, for a lock that is held, one more than the lock that its
 * holder wants. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/futex.h"
#include "lib/must.h"
#include "race/subject.h"

enum { COUNT, COUNT_UNDER_TWO, COUNT_AND_DIE };
static const char* const kinds[] = {"count", "count-under-two", "count-and-die", NULL};
enum { IMPOSSIBLE = -ENOTRECOVERABLE, COST = 10 };

static struct {
  volatile long counters[PLACES];
  int words[PLACES];
}* shared;
static int file;
static long (*change_lock)(int place, bool taking);

/* The bytes are not neighbours, or their locks would merge. */
static long change_record_lock(int place, bool taking) {
  struct flock range = {.l_type = taking ? F_WRLCK : F_UNLCK, .l_start = 2L * place, .l_len = 1};
  return outcome(fcntl(file, F_SETLKW, &range));
}

static long change_pi_lock(int place, bool taking) {
  return outcome(futex(&shared->words[place], taking ? FUTEX_LOCK_PI : FUTEX_UNLOCK_PI, 0, NULL));
}

static void start_record_locks(void) {
  shared = shared_memory(sizeof *shared);
  file = MUST(open("file", O_RDWR | O_CREAT, 0666));
  change_lock = change_record_lock;
}

static void start_pi_locks(void) {
  shared = shared_memory(sizeof *shared);
  change_lock = change_pi_lock;
}

static void reset(void) { memset(shared, 0, sizeof *shared); }

static void let_others_in(void) { MUST(usleep(20)); }

/* Returns the old count, and keeps the lock. */
static long lock_and_count(int place) {
  long locked = change_lock(place, true);
  if (locked < 0) return locked;
  long count = shared->counters[place];
  let_others_in();
  shared->counters[place] = count + 1;
  return count;
}

static long count(int place) {
  long result = lock_and_count(place);
  return result < 0 ? result : change_lock(place, false) ?: result;
}

static long count_and_die(int place) {
  enum { IS_PI = 1 };
  pid_t child = MUST(fork());
  if (child == 0) {
    struct robust_list_head head = {{&head.list}, 0, (void*)((long)&shared->words[place] | IS_PI)};
    MUST(syscall(SYS_set_robust_list, &head, sizeof head));
    _exit((int)lock_and_count(place));
  }
  int status;
  MUST(waitpid(child, &status, 0));
  return (signed char)WEXITSTATUS(status);
}

static bool takes_two(const struct call* call) {
  return call->kind == COUNT_UNDER_TWO && call->first != call->second;
}

static long perform(const struct call* call) {
  if (call->kind == COUNT_AND_DIE) return count_and_die(call->first);
  if (!takes_two(call)) return count(call->first);
  long result = change_lock(call->first, true);
  if (result < 0) return result;
  let_others_in();
  result = count(call->second);
  return change_lock(call->first, false) ?: result;
}

static bool is_in_cycle(const struct state* state, int start) {
  long place = start;
  for (int step = 0; step < PLACES && state->extra[place]; step++) {
    place = state->extra[place] - 1;
    if (place == start) return true;
  }
  return false;
}

/* A call that meets a deadlock lets go a step later, so that another may meet the same one. */
static long model(struct state* state, const struct call* call, struct progress* progress) {
  long* held = &state->extra[call->first];
  if (!progress->half_done) {
    if (*held) return IMPOSSIBLE;
    if (!takes_two(call)) return state->at[call->first]++;
    *held = 1 + call->second;
    *progress = (struct progress){.half_done = true};
    return 0;
  }
  if (!progress->kept && call->result == -EDEADLK && is_in_cycle(state, call->first))
    return progress->kept = -EDEADLK;
  progress->half_done = false;
  *held = 0;
  return progress->kept ?: state->extra[call->second] ? IMPOSSIBLE : state->at[call->second]++;
}

const struct subject record_locks = {
    "record-locks", kinds, start_record_locks, reset, perform, model, true, COST};
const struct subject pi_locks = {"pi-locks", kinds, start_pi_locks, reset,
                                 perform,    model, true,           COST};
