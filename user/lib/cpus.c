#include "lib/cpus.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/must.h"

enum { MOST_CPUS = 8 * sizeof(cpu_set_t) }; /* musl's CPU_SETSIZE is too small */

static struct cpu {
  int number;
  long socket;
} allowed[MOST_CPUS];
static int allowed_count;

static long socket_of(int cpu) {
  char text[80];
  snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
  FILE* file = fopen(text, "re");
  if (!file) return 0;
  long socket = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
  fclose(file);
  return socket;
}

static int by_socket(const void* left, const void* right) {
  const struct cpu* a = left;
  const struct cpu* b = right;
  return a->socket == b->socket ? a->number - b->number : (int)(a->socket - b->socket);
}

int cpu_count(void) {
  if (allowed_count > 0) return allowed_count;
  cpu_set_t mask;
  MUST(sched_getaffinity(0, sizeof mask, &mask));
  for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
    if (CPU_ISSET(cpu, &mask)) allowed[allowed_count++] = (struct cpu){cpu, socket_of(cpu)};
  }
  qsort(allowed, allowed_count, sizeof *allowed, by_socket);
  return allowed_count;
}

void pin_to_cpu(int number) {
  int cpu = allowed[number % cpu_count()].number;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  MUST(sched_setaffinity(0, sizeof only, &only));
}
