/* footprint [KIND COUNT]: prints the bytes of memory that each of so many things takes, or with no
 * arguments the bytes that are free. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "bench/crowds.h"
#include "bench/steps.h"
#include "lib/arguments.h"
#include "lib/isolate.h"
#include "lib/leaks.h"

enum { MAX_COUNT = 1 << 24 };

static void add_pages(long count) {
  touch_pages(map_memory(NULL, count * PAGE_BYTES, PROT_READ | PROT_WRITE), count * PAGE_BYTES);
}

/* As the heap of a C library grows. */
static void add_heap_pages(long count) {
  enum { STEP = 33 * PAGE_BYTES };
  char* end = (char*)sbrk(0) + PAGE_BYTES;
  for (long added = 0; added < count * PAGE_BYTES; added += STEP, end += STEP) {
    if (syscall(SYS_brk, end + STEP) != (long)(end + STEP)) errx(EXIT_FAILURE, "brk failed");
    touch_pages(end, STEP);
  }
}

static const struct kind {
  const char* name;
  void (*add)(long count);
} kinds[] = {
    {"file", add_files},        {"directory", add_directories}, {"descriptor", add_descriptors},
    {"process", add_processes}, {"thread", add_threads},        {"page", add_pages},
    {"heap", add_heap_pages},   {"mapping", add_mappings},      {0},
};

static long count;

/* Linux does not count as free the pages that its CPUs keep ready. */
static long free_bytes(void) {
  long bytes = free_kib() * 1024;
  FILE* zones = fopen("/proc/zoneinfo", "re");
  if (!zones) return bytes;
  for (char line[256]; fgets(line, sizeof line, zones);) {
    const char* found = strstr(line, " count: ");
    if (found) bytes += strtol(found + strlen(" count: "), NULL, 10) * PAGE_BYTES;
  }
  MUST(fclose(zones));
  return bytes;
}

static void measure_kind(const void* kind) {
  long before = free_bytes();
  ((const struct kind*)kind)->add(count);
  printf("%ld\n", (before - free_bytes()) / count);
}

int main(int argc, char** argv) {
  if (argc == 1) return printf("%ld\n", free_bytes()) < 0;
  for (const struct kind* kind = kinds; argc == 3 && kind->name; kind++) {
    if (strcmp(kind->name, argv[1]) != 0) continue;
    count = parse_count("COUNT", argv[2], MAX_COUNT);
    return run_isolated(measure_kind, kind, NO_TIME_LIMIT) != 0;
  }
  errx(EXIT_USAGE,
       "usage: footprint [{file|directory|descriptor|process|thread|page|heap|mapping} COUNT]");
}
