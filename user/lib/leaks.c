#include "lib/leaks.h"

#include <abel/check.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "lib/isolate.h"
#include "lib/must.h"

enum { SETTLING_ROUNDS = 100, ROUND_MICROSECONDS = 10000, MAX_KINDS = 256 };

struct holdings {
  long free_kib;
  struct abel_census kinds[MAX_KINDS];
};
static struct holdings before, after;

long free_kib(void) {
  int fd = MUST(open("/proc/sys/vm/drop_caches", O_WRONLY));
  MUST_MOVE(write(fd, "3", 1), 1);
  struct sysinfo system;
  MUST(sysinfo(&system));
  MUST(close(fd));
  return (long)(system.freeram * system.mem_unit / 1024);
}

static void measure(struct holdings* holdings) {
  memset(holdings, 0, sizeof *holdings);
  holdings->free_kib = free_kib();
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (syscall(ABEL_SYS_check, ABEL_CHECK_CENSUS, kind, &holdings->kinds[kind]) < 0) break;
  }
}

static long growth_of(int kind) { return after.kinds[kind].live - before.kinds[kind].live; }

static bool is_all_back(void) {
  measure(&after);
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (growth_of(kind) > 0) return false;
  }
  return after.free_kib >= before.free_kib;
}

static void do_nothing(const void* unused) { (void)unused; }

void note_memory(void) {
  /* Whatever the caller itself will need is in use before the count. */
  run_isolated(do_nothing, NULL, 60);
  measure(&after);
  measure(&before);
}

bool memory_has_returned(void) {
  bool back = is_all_back();
  /* Processes that were just killed take a moment to die. */
  for (int round = 0; !back && round < SETTLING_ROUNDS; round++) {
    usleep(ROUND_MICROSECONDS);
    back = is_all_back();
  }
  printf("free memory: %ld KiB before, %ld KiB after\n", before.free_kib, after.free_kib);
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (growth_of(kind) > 0) printf("leaked: %ld of %s\n", growth_of(kind), after.kinds[kind].type);
  }
  return back;
}
