#include "calibrate/ring.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/must.h"

enum { HUGE_PAGE = 2 << 20 };

struct link* map_lines(size_t count, enum page_size size) {
  size_t bytes = count * sizeof(struct link);
  bytes += -bytes % HUGE_PAGE;
  char* start =
      mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) err(EXIT_FAILURE, "cannot map %zu bytes", bytes);
  start += -(uintptr_t)start % HUGE_PAGE;
  madvise(start, bytes, size == HUGE_PAGES ? MADV_HUGEPAGE : MADV_NOHUGEPAGE); /* only a hint */
  return (struct link*)start;
}

/* Each line goes in after a random earlier one, which makes every cycle equally likely. */
struct link* ring_create(size_t count, size_t stride, enum page_size size) {
  struct link* links = map_lines(count * stride, size);
  unsigned short seed[3] = {1, 2, 3};
  links->next = links;
  for (size_t index = 1; index < count; index++) {
    struct link* earlier = &links[(size_t)nrand48(seed) % index * stride];
    links[index * stride].next = earlier->next;
    earlier->next = &links[index * stride];
  }
  return links;
}
