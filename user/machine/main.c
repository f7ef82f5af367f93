/* machineprobe: the measurements behind machineinfo and machinecheck. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/must.h"
#include "machine/probe.h"

static const char usage[] =
    "Usage: machineprobe frequency|cores|clocks|memory|shootdowns\n"
    "Measures or checks one thing about this machine, and prints one line.";

static const struct {
  const char* name;
  bool (*passes)(void);
} probes[] = {{"frequency", probe_frequency},
              {"cores", probe_cores},
              {"clocks", probe_clocks},
              {"memory", probe_memory},
              {"shootdowns", probe_shootdowns}};

static void (*current_work)(int cpu);
static pthread_barrier_t all_pinned;

static void* work_pinned(void* cpu) {
  pin_to_cpu((int)(long)cpu);
  pthread_barrier_wait(&all_pinned);
  current_work((int)(long)cpu);
  return NULL;
}

void on_every_cpu(void (*work)(int cpu)) {
  const int count = cpu_count();
  pthread_t threads[count];
  current_work = work;
  MUST_BE_ZERO(pthread_barrier_init(&all_pinned, NULL, count));
  for (long cpu = 0; cpu < count; cpu++) {
    MUST_BE_ZERO(pthread_create(&threads[cpu], NULL, work_pinned, (void*)cpu));
  }
  for (int cpu = 0; cpu < count; cpu++) MUST_BE_ZERO(pthread_join(threads[cpu], NULL));
  pthread_barrier_destroy(&all_pinned);
}

void* for_each_cpu(unsigned long size) {
  void* array = calloc(cpu_count(), size);
  if (!array) err(EXIT_FAILURE, "calloc");
  return array;
}

int main(int argc, char** argv) {
  cpu_count();
  for (size_t index = 0; argc == 2 && index < sizeof probes / sizeof *probes; index++) {
    if (strcmp(argv[1], probes[index].name) != 0) continue;
    return probes[index].passes() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  const bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
  fprintf(asked ? stdout : stderr, "%s\n", usage);
  return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
