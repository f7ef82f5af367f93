/* The four descriptors below the limit. A state says which are closed. */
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

static long model(struct state* state, const struct call* call, struct progress* progress) {
  (void)progress;
  if (call->kind != DUPLICATE) {
    if (state->at[call->first]) return -EBADF;
    state->at[call->first] = call->kind == CLOSE;
    return 0;
  }
  for (int place = 0; place < PLACES; place++) {
    if (!state->at[place]) continue;
    state->at[place] = false;
    return FIRST + place;
  }
  return -EMFILE;
}

const struct subject descriptors = {"descriptors", kinds, start, reset, perform, model};
