/* The first CPU maps one page of a file and then another at the same address, while every CPU has
 * that address in its TLB. Once mmap has returned, each must read the new page. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/cpus.h"
#include "machine/probe.h"

enum { PAGE = 4096, FEWEST_ROUNDS = 4, MOST_ROUNDS = 10000, FINISHED = -1, NOBODY = -1 };
static const double SECONDS = 0.5;

static int file; /* each of its two pages begins with its own number */
static volatile char* page;
static atomic_int current_round, readings, stale_cpu = NOBODY;
static int rounds;

static void read_page(int cpu, int round) {
  if (*page != round % 2) stale_cpu = cpu;
  readings++;
}

static void map_page(int number) {
  const int flags = MAP_SHARED | (page ? MAP_FIXED : 0);
  page = (char*)MUST((long)mmap((void*)page, PAGE, PROT_READ, flags, file, (off_t)number * PAGE));
}

static void change_the_mapping(void) {
  const double end = monotonic_seconds() + SECONDS;
  while (rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && monotonic_seconds() < end)) {
    map_page(++rounds % 2);
    current_round = rounds;
    read_page(0, rounds);
    while (readings < rounds * cpu_count()) __builtin_ia32_pause();
  }
  current_round = FINISHED;
}

/* It spins, since a sleep might flush the TLB and so hide a missing shootdown. */
static void watch(int cpu) {
  for (int round = 1;; round++) {
    while (current_round == round - 1) __builtin_ia32_pause();
    if (current_round == FINISHED) return;
    read_page(cpu, round);
  }
}

static void take_part(int cpu) { cpu == 0 ? change_the_mapping() : watch(cpu); }

bool probe_shootdowns(void) {
  file = MUST(memfd_create("pages", 0));
  MUST_MOVE(pwrite(file, "\1", 1, PAGE), 1);
  on_every_cpu(take_part);
  if (stale_cpu != NOBODY) {
    printf("CPU %d read a page that had been unmapped\n", stale_cpu);
    return false;
  }
  printf("%d changes of a mapping reached every CPU\n", rounds);
  return true;
}
