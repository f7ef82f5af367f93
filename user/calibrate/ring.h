/* Cache lines that are linked in one random cycle, so that no prefetcher can follow them. */
#ifndef USER_CALIBRATE_RING_H
#define USER_CALIBRATE_RING_H

#include <stdalign.h>
#include <stddef.h>

struct link {
  alignas(64) struct link* next;
  long word; /* for writing the line without breaking the ring */
};

enum page_size {
  SMALL_PAGES,
  HUGE_PAGES, /* where the kernel allows them: then a load misses in the caches but not the TLB */
};

struct link* map_lines(size_t count, enum page_size size);

/* Links `count` lines of new memory, taking every `stride`th. */
struct link* ring_create(size_t count, size_t stride, enum page_size size);

static inline struct link* ring_follow(struct link* link, long steps) {
  while (steps-- > 0) link = *(struct link* volatile*)&link->next;
  return link;
}

#endif
