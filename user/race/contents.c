/* One file, of whole pages, and a shared mapping of it. A state holds the last byte of each of the
 * first pages, and then the number of pages.
 *
 * As on Linux, truncation changes the size first and mappings later, so until it returns, an access
 * to a page that it removes may have any result. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/must.h"
#include "race/subject.h"

enum { READ, WRITE, APPEND, TRUNCATE, SIZE, LOAD, STORE };
static const char* const kinds[] = {"read", "write", "append", "truncate",
                                    "size", "load",  "store",  NULL};
enum { END_OF_FILE = 256 };

static int file, appender;
static char* mapping;

static void start(void) {
  file = MUST(open("file", O_RDWR | O_CREAT, 0666));
  appender = MUST(open("file", O_WRONLY | O_APPEND));
  mapping = (char*)MUST(
      (long)mmap(NULL, (size_t)PLACES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

static void reset(void) { MUST(ftruncate(file, 0)); }

static long perform(const struct call* call) {
  long offset = (call->first + 1L) * PAGE - 1;
  unsigned char byte = call->value, page[PAGE];
  struct stat status;
  switch (call->kind) {
    case READ: return MUST(pread(file, &byte, 1, offset)) ? byte : END_OF_FILE;
    case WRITE: return outcome(pwrite(file, &byte, 1, offset));
    case APPEND: return outcome(write(appender, memset(page, byte, PAGE), PAGE));
    case TRUNCATE: return outcome(ftruncate(file, (long)call->first * PAGE));
    case SIZE: return outcome(fstat(file, &status)) ?: status.st_size;
    default: return touch(mapping + offset, call->kind == STORE ? byte : 0);
  }
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  long *pages = &state->extra[0], *truncations = &state->extra[1], *byte = &state->at[call->first];
  bool inside = call->first < *pages;
  long past_the_end = *truncations ? call->result : -SIGBUS;
  switch (call->kind) {
    case READ: return inside ? *byte : END_OF_FILE;
    case WRITE:
      *byte = call->value;
      if (!inside) *pages = call->first + 1;
      return 1;
    case APPEND:
      if (*pages < PLACES) state->at[*pages] = call->value;
      ++*pages;
      return PAGE;
    case TRUNCATE:
      progress->half_done = !progress->half_done;
      *truncations += progress->half_done ? 1 : -1;
      if (!progress->half_done) return 0;
      *pages = call->first;
      for (int page = call->first; page < PLACES; page++) state->at[page] = 0;
      return 0;
    case SIZE: return *pages * PAGE;
    case LOAD: return inside ? *byte : past_the_end;
    default: return inside ? *byte = call->value : past_the_end;
  }
}

const struct subject contents = {"contents", kinds, start, reset, perform, model, false, 1};
