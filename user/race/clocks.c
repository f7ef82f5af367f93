/* Four measures of processor time, read while threads sleep, start and end. A state holds the last
 * reading of each, and no reading may be lower. */
#include <pthread.h>
#include <sys/resource.h>
#include <time.h>

#include "lib/must.h"
#include "race/subject.h"

enum { READ, READ_TWICE, SLEEP, RUN_THREAD };
static const char* const kinds[] = {"read", "read-twice", "sleep", "run-thread", NULL};
enum { PROCESS, FIRST_THREAD, USER_TIME, SYSTEM_TIME };
enum { WENT_BACK = -1, COST = 4 };

static clockid_t first_thread;

static void start(void) { MUST_BE_ZERO(pthread_getcpuclockid(pthread_self(), &first_thread)); }

static void reset(void) {}

static long read_time(int place) {
  if (place == PROCESS || place == FIRST_THREAD) {
    struct timespec time;
    MUST(clock_gettime(place == PROCESS ? CLOCK_PROCESS_CPUTIME_ID : first_thread, &time));
    return time.tv_sec * 1000000000 + time.tv_nsec;
  }
  struct rusage usage;
  MUST(getrusage(RUSAGE_SELF, &usage));
  struct timeval time = place == USER_TIME ? usage.ru_utime : usage.ru_stime;
  return time.tv_sec * 1000000 + time.tv_usec;
}

static void* end_at_once(void* nothing) { return nothing; }

static long perform(const struct call* call) {
  pthread_t thread;
  switch (call->kind) {
    case READ: return read_time(call->first);
    case READ_TWICE: {
      long before = read_time(call->first), after = read_time(call->first);
      return after < before ? WENT_BACK : after;
    }
    case SLEEP: return outcome(nanosleep(&(struct timespec){0, 1000L * call->value}, NULL));
    default:
      MUST_BE_ZERO(pthread_create(&thread, NULL, end_at_once, NULL));
      return pthread_join(thread, NULL);
  }
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  (void)progress;
  if (call->kind == SLEEP || call->kind == RUN_THREAD) return 0;
  long* last = &state->at[call->first];
  if (call->result > *last) *last = call->result;
  return *last;
}

const struct subject clocks = {"clocks", kinds, start, reset, perform, model, false, COST};
