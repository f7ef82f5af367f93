#include "machine.h"

#include <stdlib.h>

struct machine machine;

static double read_number(FILE* input) {
  char word[32];
  char* end = NULL;
  const double number = fscanf(input, "%31s", word) == 1 ? strtod(word, &end) : 0;
  if (!end || *end || !(number >= 0)) fail("the description of the machine lacks a number");
  return number;
}

static uint64_t read_count(FILE* input, const char* what, uint64_t least, uint64_t most) {
  const double count = read_number(input);
  if (count < (double)least || count > (double)most)
    fail("a machine cannot have %g %s", count, what);
  return (uint64_t)count;
}

void read_machine(FILE* input) {
  machine.cores = read_count(input, "cores", 1, MAX_CORES);
  machine.cores_per_die = read_count(input, "cores on a die", 1, UINT16_MAX);
  machine.tick_period = read_number(input);
  machine.kernel_mutexes_sleep = read_number(input) != 0;
  machine.tlb_entries = read_count(input, "TLB entries", 8, UINT32_MAX);
  for (int cost = 0; cost < COST_COUNT; cost++) machine.costs[cost] = read_number(input);
  machine.levels = read_count(input, "levels of cache", 2, MOST_CACHES);
  for (unsigned level = 0; level < machine.levels; level++) {
    machine.caches[level].size = read_count(input, "bytes of cache", 1 << 10, 1ULL << 32);
    machine.caches[level].latency = read_number(input);
  }
  const unsigned dies = die_of(machine.cores - 1) + 1;
  for (int fetch = 0; fetch < FETCH_COUNT; fetch++) {
    for (unsigned from = 0; from < dies; from++) {
      for (unsigned to = 0; to < dies; to++)
        machine.latencies[fetch][from][to] = read_number(input);
    }
  }
}
