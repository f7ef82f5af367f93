#include "lib/cpus.h"

#include <sched.h>

#include "lib/must.h"

static cpu_set_t allowed;

int cpu_count(void) {
  if (CPU_COUNT(&allowed) == 0) MUST(sched_getaffinity(0, sizeof allowed, &allowed));
  return CPU_COUNT(&allowed);
}

void pin_to_cpu(int number) {
  int to_skip = number % cpu_count();
  int cpu = 0;
  while (!CPU_ISSET(cpu, &allowed) || to_skip-- > 0) cpu++;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  MUST(sched_setaffinity(0, sizeof only, &only));
}
