/* A CPU of each node faults in some pages, and that node's free memory must be what falls. Since
 * that is only the kernel's word, the time that a load from each node's pages takes is shown too.
 */
#include <emmintrin.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/cpus.h"
#include "machine/probe.h"

enum { MOST_NODES = 64, MOST_BYTES = 64 << 20, PAGE = 4096, LOCAL_PERCENT = 90 };
enum { CHAIN_LENGTH = 512, CHAIN_STRIDE = 4096 + 128, CHASES = 9 };

static struct node {
  char* pages; /* null unless the node has both CPUs and memory */
  int cpu;
} nodes[MOST_NODES];

struct range {
  double least, most;
};

/* Zero for a node that does not exist. */
static long free_bytes(int node) {
  char text[128];
  snprintf(text, sizeof text, "/sys/devices/system/node/node%d/meminfo", node);
  FILE* file = fopen(text, "re");
  if (!file) return 0;
  const char* label = NULL;
  while (!label && fgets(text, sizeof text, file)) label = strstr(text, "MemFree:");
  fclose(file);
  return label ? strtol(label + strlen("MemFree:"), NULL, 10) * 1024 : 0;
}

/* Returns the share, in percent, of the fall in free memory that was on this node. */
static long fault_in(int node, long size) {
  long before[MOST_NODES], all = 0, local = 0;
  for (int other = 0; other < MOST_NODES; other++) before[other] = free_bytes(other);
  char* pages = (char*)MUST(
      (long)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (long offset = 0; offset < size; offset += PAGE) pages[offset] = 1;
  nodes[node].pages = pages;
  for (int other = 0; other < MOST_NODES; other++) {
    const long fall = MAX(before[other] - free_bytes(other), 0);
    all += fall;
    if (other == node) local = fall;
  }
  return all ? 100 * local / all : 0;
}

/* Each load depends on the last, misses every cache, and is in an order that defeats prefetching.
 */
static double load_nanoseconds(char* pages) {
  double best = INFINITY;
  for (int chase = 0; chase < CHASES; chase++) {
    /* This recurrence visits every number below a power of two. */
    for (long link = 0; link < CHAIN_LENGTH; link++) {
      char** place = (char**)(pages + link * CHAIN_STRIDE);
      *place = pages + (link * 141 + 3) % CHAIN_LENGTH * CHAIN_STRIDE;
      _mm_clflush((void*)place);
    }
    _mm_mfence();
    const double start = monotonic_seconds();
    char* place = pages;
    for (int link = 0; link < CHAIN_LENGTH; link++) place = *(char* volatile*)place;
    best = fmin(best, (monotonic_seconds() - start) * 1e9 / CHAIN_LENGTH);
  }
  return best;
}

static void print_latencies(void) {
  struct range local = {INFINITY, 0}, remote = {INFINITY, 0};
  for (struct node* from = nodes; from < nodes + MOST_NODES; from++) {
    if (!from->pages) continue;
    pin_to_cpu(from->cpu);
    for (struct node* to = nodes; to < nodes + MOST_NODES; to++) {
      if (!to->pages) continue;
      const double time = load_nanoseconds(to->pages);
      struct range* range = from == to ? &local : &remote;
      *range = (struct range){fmin(range->least, time), fmax(range->most, time)};
    }
  }
  printf("a load takes %.0f-%.0f ns", local.least, local.most);
  if (isfinite(remote.least)) printf(", or %.0f-%.0f ns from afar", remote.least, remote.most);
  putchar('\n');
}

bool probe_memory(void) {
  int count = 0;
  for (int cpu = 0; cpu < cpu_count(); cpu++) {
    pin_to_cpu(cpu);
    unsigned node;
    MUST(syscall(SYS_getcpu, NULL, &node, NULL));
    if (node >= MOST_NODES || nodes[node].pages) continue;
    const long size = MIN(free_bytes((int)node) / 4, MOST_BYTES);
    if (size < (long)CHAIN_LENGTH * CHAIN_STRIDE) continue;
    nodes[node].cpu = cpu;
    const long share = fault_in((int)node, size);
    if (share < LOCAL_PERCENT) {
      printf("only %ld%% of CPU %d's pages came from its node, %u\n", share, cpu, node);
      return false;
    }
    count++;
  }
  if (count == 0) {
    puts("no CPU's node has free memory to try");
    return false;
  }
  printf("local on %d node%s; ", count, count == 1 ? "" : "s");
  print_latencies();
  return true;
}
