/* Every core runs a thread of its own, is woken by another core, and is woken by its timer. One
 * that is not never answers, which the caller's time limit shows. */
#include <cpuid.h>
#include <stdio.h>

#include "lib/clock.h"
#include "lib/cpus.h"
#include "machine/probe.h"

enum { BASIC_LEAF = 1, TOPOLOGY_LEAF = 0xb, SLEEP_NANOSECONDS = 10000000 };

static struct answer {
  unsigned apic_id;
  double lateness;
}* answers;

/* The processor's word for where we are, and not the kernel's. */
static unsigned apic_id(void) {
  unsigned eax, ebx, ecx, edx;
  if (__get_cpuid_count(TOPOLOGY_LEAF, 0, &eax, &ebx, &ecx, &edx) && ebx) return edx;
  __cpuid(BASIC_LEAF, eax, ebx, ecx, edx);
  return ebx >> 24;
}

static void answer(int cpu) {
  const struct timespec nap = {0, SLEEP_NANOSECONDS};
  const double due = monotonic_seconds() + seconds_of(nap);
  MUST(nanosleep(&nap, NULL));
  answers[cpu].lateness = monotonic_seconds() - due;
  answers[cpu].apic_id = apic_id();
}

bool probe_cores(void) {
  answers = for_each_cpu(sizeof *answers);
  on_every_cpu(answer);
  double latest = 0;
  for (int cpu = 0; cpu < cpu_count(); cpu++) {
    for (int other = 0; other < cpu; other++) {
      if (answers[other].apic_id != answers[cpu].apic_id) continue;
      printf("CPUs %d and %d both ran on APIC ID %u\n", other, cpu, answers[cpu].apic_id);
      return false;
    }
    if (answers[cpu].lateness < 0) {
      printf("CPU %d woke %.0f us early\n", cpu, -answers[cpu].lateness * 1e6);
      return false;
    }
    if (answers[cpu].lateness > latest) latest = answers[cpu].lateness;
  }
  printf("%d ran and slept; the latest woke %.0f us late\n", cpu_count(), latest * 1e6);
  return true;
}
