#include "lib/leaks.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "lib/must.h"

enum { SETTLING_ROUNDS = 100, ROUND_MICROSECONDS = 10000 };

long free_kib(void) {
  int fd = MUST(open("/proc/sys/vm/drop_caches", O_WRONLY));
  MUST_MOVE(write(fd, "3", 1), 1);
  struct sysinfo system;
  MUST(sysinfo(&system));
  MUST(close(fd));
  return (long)(system.freeram * system.mem_unit / 1024);
}

bool memory_returns_to(long start) {
  long end = free_kib();
  /* Processes that were just killed take a moment to die. */
  for (int round = 0; end < start && round < SETTLING_ROUNDS; round++) {
    usleep(ROUND_MICROSECONDS);
    end = free_kib();
  }
  printf("free memory: %ld KiB before, %ld KiB after\n", start, end);
  return end >= start;
}
