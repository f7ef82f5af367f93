/* What a cache or a TLB holds: sets of eight keys, each of which drops its least recently used. */
#ifndef MTRACE_REPLAY_TAGS_H
#define MTRACE_REPLAY_TAGS_H

#include <stdbool.h>
#include <string.h>

#include "../support.h"

enum { WAYS = 8 };

struct tags {
  uint32_t sets;
  uint32_t* keys; /* each plus one, so that zero is none; the most recent of a set first */
};

static inline struct tags make_tags(uint64_t entries) {
  return (struct tags){entries / WAYS, g_new0(uint32_t, entries)};
}

static inline void clear_tags(const struct tags* tags) {
  memset(tags->keys, 0, sizeof *tags->keys * tags->sets * WAYS);
}

static inline uint32_t* set_of(const struct tags* tags, uint32_t key) {
  return &tags->keys[(size_t)(key % tags->sets) * WAYS];
}

static inline bool has_tag(const struct tags* tags, uint32_t key) {
  const uint32_t* set = set_of(tags, key);
  for (int way = 0; way < WAYS; way++) {
    if (set[way] == key + 1) return true;
  }
  return false;
}

/* Enters the key, and returns whether it was there already. */
static inline bool use_tag(const struct tags* tags, uint32_t key) {
  uint32_t* set = set_of(tags, key);
  uint32_t carried = key + 1;
  for (int way = 0; way < WAYS; way++) {
    const uint32_t found = set[way];
    set[way] = carried;
    if (found == key + 1) return true;
    carried = found;
  }
  return false;
}

#endif
