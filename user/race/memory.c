/* Four pages of private memory. A state holds a byte of each, and then how each is mapped. Calls on
 * mappings cover every page between their two places. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"
#include "race/subject.h"

enum { LOAD, STORE, STORE_AGAIN, MAP, UNMAP, PROTECT, DISCARD, FORK };
static const char* const kinds[] = {"load",     "store",   "store", "mmap", "munmap",
                                    "mprotect", "discard", "fork",  NULL};
enum { WRITABLE, READ_ONLY, UNMAPPED };

/* Far from where the kernel puts mappings, and across an edge of every level of its tables. */
static char* const region = (char*)0x10000000000 - 2L * PAGE;
static long* snapshots;

static long map(char* start, size_t size) {
  return outcome((long)mmap(start, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static void start(void) {
  snapshots = (long*)MUST(
      (long)mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static void reset(void) { MUST(map(region, (size_t)PLACES * PAGE)); }

static long add_to_snapshot(long snapshot, long byte) {
  return snapshot * 1000 + (byte < 0 ? 999 : byte);
}

static long see_from_child(long* snapshot) {
  pid_t child = (pid_t)MUST(syscall(SYS_fork));
  if (child == 0) {
    *snapshot = 0;
    for (long page = 0; page < PLACES; page++)
      *snapshot = add_to_snapshot(*snapshot, touch(region + page * PAGE, 0));
    _exit(EXIT_SUCCESS);
  }
  MUST(waitpid(child, NULL, 0));
  return *snapshot;
}

static long perform(const struct call* call) {
  char* page = region + (long)call->first * PAGE;
  char* start = region + (long)MIN(call->first, call->second) * PAGE;
  size_t size = (abs(call->first - call->second) + 1L) * PAGE;
  switch (call->kind) {
    case LOAD: return touch(page, 0);
    case MAP: return MIN(map(start, size), 0);
    case UNMAP: return outcome(munmap(start, size));
    case PROTECT: return outcome(mprotect(page, PAGE, PROT_READ));
    case DISCARD: return outcome(madvise(page, PAGE, MADV_DONTNEED));
    case FORK: return see_from_child(&snapshots[call->value]);
    default: return touch(page, call->value);
  }
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  (void)progress;
  long *byte = &state->at[call->first], *how = &state->extra[call->first], snapshot = 0;
  switch (call->kind) {
    case LOAD: return *how == UNMAPPED ? -SIGSEGV : *byte;
    case MAP:
    case UNMAP:
      for (int page = MIN(call->first, call->second); page <= MAX(call->first, call->second);
           page++) {
        state->at[page] = 0;
        state->extra[page] = call->kind == MAP ? WRITABLE : UNMAPPED;
      }
      return 0;
    case PROTECT:
      if (*how == UNMAPPED) return -ENOMEM;
      *how = READ_ONLY;
      return 0;
    case DISCARD: return *how == UNMAPPED ? -ENOMEM : (*byte = 0);
    case FORK:
      for (int page = 0; page < PLACES; page++)
        snapshot = add_to_snapshot(snapshot, state->extra[page] == UNMAPPED ? -1 : state->at[page]);
      return snapshot;
    default: return *how == WRITABLE ? *byte = call->value : -SIGSEGV;
  }
}

const struct subject memory = {"memory", kinds, start, reset, perform, model, false, 1};
