/* On each CPU in turn, faults in fresh pages and signs them with the CPU's number. Then waits. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 500, PAGE_SIZE = 4096 };

int main(void) {
  for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++) {
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) < 0) return 1;
    for (int page = 0; page < PAGES; page++) {
      char* data =
          mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (data == MAP_FAILED) return 1;
      sprintf(data + PAGE_SIZE / 2, "touched by CPU %ld.", cpu);
    }
  }
  printf("signed %d pages each\n", PAGES);
  fflush(stdout);
  pause();
}
