/* What one core's instructions take when they miss in no cache. */
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "calibrate/probes.h"
#include "lib/clock.h"
#include "lib/must.h"

enum { STEPS = 8192, TRAP_FLAG = 1 << 8 };

/* Each addition waits for the last, and takes a cycle. Newer processors fold additions of a
 * constant, so this adds a register. */
static void add(void) {
  enum { UNROLLED = 64 };
  long sum = 1;
  for (int step = 0; step < STEPS; step += UNROLLED) {
    __asm__ volatile(".rept %c1; add %0, %0; .endr" : "+r"(sum) : "i"(UNROLLED));
  }
}

static void increment(void) {
  static atomic_long counter;
  for (int step = 0; step < STEPS; step++) counter++;
}

static void enter_kernel(void) {
  for (int step = 0; step < STEPS; step++) syscall(SYS_getppid);
}

static int by_address(const void* left, const void* right) {
  return (left > right) - (left < right);
}

/* Ordinary code, unlike any workload that checks the model: it formats, parses, allocates and
 * searches. The numbers are new each time, so that no branch predictor learns them. */
static void ordinary_work(void) {
  enum { NUMBERS = 48 };
  static unsigned short seed[3];
  void* tree = NULL;
  void* keys[NUMBERS];
  for (int index = 0; index < NUMBERS; index++) {
    char text[24];
    snprintf(text, sizeof text, "%ld", nrand48(seed));
    keys[index] = (void*)strtol(text, NULL, 10);
    if (!tsearch(keys[index], &tree, by_address)) errx(EXIT_FAILURE, "out of memory");
  }
  for (int index = 0; index < NUMBERS; index++) tdelete(keys[index], &tree, by_address);
}

static volatile long steps_taken;

/* A `rep` instruction traps at each turn, but counts once, as it does for mtrace. */
static void count_step(int number, siginfo_t* trap, void* context) {
  static void* last;
  (void)number, (void)context;
  steps_taken += trap->si_addr != last;
  last = trap->si_addr;
}

/* The allocator would unmap its memory whenever the tree became empty. */
static void keep_heap(void) {
  static void* volatile kept;
  kept = malloc(32);
  (void)kept;
}

/* By single-stepping, since a virtual machine seldom has performance counters. */
void probe_instructions(void) {
  keep_heap();
  const struct sigaction counting = {.sa_sigaction = count_step, .sa_flags = SA_SIGINFO};
  MUST(sigaction(SIGTRAP, &counting, NULL));
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
  ordinary_work();
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~TRAP_FLAG);
  report("ordinary_work", (double)steps_taken);
}

void probe_core(void) {
  keep_heap();
  /* An idle core takes some milliseconds to reach its full speed. */
  for (const double until = monotonic_seconds() + 0.02; monotonic_seconds() < until;) add();
  report("cycle", median_seconds(add) / STEPS);
  report("atomic", median_seconds(increment) / STEPS);
  report("system_call", median_seconds(enter_kernel) / STEPS);
  report("ordinary_work", median_seconds(ordinary_work));
}
