/* The four descriptors below the limit. A state says which are closed, and in `extra` which of
 * those are reserved. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/must.h"
#include "race/subject.h"

enum { TEST, CLOSE, DUPLICATE };
static const char* const kinds[] = {"is-open", "close", "dup", NULL};
enum { FIRST = 3 };

static void start(void) {
  MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FIRST + PLACES, FIRST + PLACES}));
}

static void reset(void) {
  for (int place = 0; place < PLACES; place++) MUST(dup2(STDERR_FILENO, FIRST + place));
}

static long perform(const struct call* call) {
  if (call->kind == DUPLICATE) return outcome(dup(STDERR_FILENO));
  int fd = FIRST + call->first;
  return outcome(call->kind == CLOSE ? close(fd) : fcntl(fd, F_GETFD));
}

/* As on Linux, dup reserves a descriptor first, and opens it later. */
static long model(struct state* state, const struct call* call, struct progress* progress) {
  if (call->kind != DUPLICATE) {
    if (state->at[call->first]) return -EBADF;
    state->at[call->first] = call->kind == CLOSE;
    return 0;
  }
  if (progress->half_done) {
    state->at[progress->kept] = state->extra[progress->kept] = progress->half_done = false;
    return FIRST + progress->kept;
  }
  for (int place = 0; place < PLACES; place++) {
    if (!state->at[place] || state->extra[place]) continue;
    state->extra[place] = progress->half_done = true;
    progress->kept = place;
    break;
  }
  return -EMFILE;
}

const struct subject descriptors = {"descriptors", kinds, start, reset, perform, model, false, 1};
