/* The cores' real frequency, which the time-stamp counter does not follow. Adding one register to
 * another takes a cycle on every x86-64 processor, so a chain of such additions counts cycles. */
#include <stdio.h>

#include "lib/clock.h"
#include "lib/cpus.h"
#include "machine/probe.h"

enum { UNROLLED = 200, LOOPS = 500 };
/* Long enough for a governor or the processor itself to react to the load. */
static const double WARMING_SECONDS = 0.1, MEASURED_SECONDS = 0.02;

static double* megahertz;

static double sample(void) {
  __builtin_ia32_pause(); /* an emulator then lets the other cores have their turn */
  const double start = monotonic_seconds();
  unsigned long sum = 1;
  for (int loop = 0; loop < LOOPS; loop++) {
    __asm__ volatile(".rept %c1; add %0, %0; .endr" : "+r"(sum) : "i"(UNROLLED));
  }
  const double seconds = monotonic_seconds() - start;
  return seconds > 0 ? UNROLLED * LOOPS / seconds / 1e6 : 0;
}

/* An interrupt can only slow a sample down. */
static double best_during(double seconds) {
  const double end = monotonic_seconds() + seconds;
  double best = 0;
  do {
    const double next = sample();
    if (next > best) best = next;
  } while (monotonic_seconds() < end);
  return best;
}

static void measure(int cpu) {
  best_during(WARMING_SECONDS);
  megahertz[cpu] = best_during(MEASURED_SECONDS);
  best_during(MEASURED_SECONDS); /* a core that rests early lends its power to the others */
}

static int ascending(const void* left, const void* right) {
  const double a = *(const double*)left, b = *(const double*)right;
  return (a > b) - (a < b);
}

bool probe_frequency(void) {
  megahertz = for_each_cpu(sizeof *megahertz);
  pin_to_cpu(0);
  measure(0);
  const double alone = megahertz[0];
  if (cpu_count() > 1) on_every_cpu(measure);
  qsort(megahertz, cpu_count(), sizeof *megahertz, ascending);
  printf("%.0f MHz on one core and %.0f MHz on all\n", alone, megahertz[cpu_count() / 2]);
  return true;
}
