#include "cache.h"

#include "../line_table.h"
#include "machine.h"
#include "tags.h"

enum {
  LEASES = 8,
  STREAMS = 8,
  STREAM_LENGTH = 2, /* neighbouring misses, after which the prefetcher is ahead */
};

static struct core {
  struct tags tlb;
  struct tags caches[MOST_CACHES];

  /* Lines that another core has asked for, while the request is on its way. */
  struct lease {
    uint32_t line;
    double readable_until, writable_until;
  } leases[LEASES];

  struct stream {
    uint32_t line;
    unsigned length;
  } streams[STREAMS];
  unsigned oldest_stream;
} cores[MAX_CORES];

/* What a window finds in a die's caches is unknown. It is taken to be what the window uses first.
 */
static uint64_t warm_lines[MAX_CORES];

static struct line_table lines;

void make_caches(void) {
  const unsigned last = machine.levels - 1;
  for (unsigned number = 0; number < machine.cores; number++) {
    struct core* core = &cores[number];
    core->tlb = make_tags(machine.tlb_entries);
    for (unsigned level = 0; level <= last; level++) {
      const bool is_shared = level == last && number % machine.cores_per_die != 0;
      core->caches[level] =
          is_shared ? core[-1].caches[last] : make_tags(machine.caches[level].size / LINE_SIZE);
    }
    warm_lines[die_of(number)] = machine.caches[last].size / LINE_SIZE;
  }
}

struct line* line_of(const struct event* access) {
  return line_table_obtain(&lines, access->line, sizeof(struct line));
}

void flush_tlb(unsigned core) { clear_tags(&cores[core].tlb); }

/* Kernels map themselves with large pages, which seldom miss. */
static double translate(const struct core* core, const struct event* access) {
  if (is_kernel_access(access) || use_tag(&core->tlb, access->address / PAGE_SIZE)) return 0;
  return machine.costs[COST_TLB_MISS];
}

/* Fills the caches on the way. Returns the number of levels if none has the line. */
static unsigned find_level(const struct core* core, uint32_t line) {
  unsigned level = 0;
  while (level < machine.levels && !use_tag(&core->caches[level], line)) level++;
  return level;
}

static bool is_cached(const struct core* core, uint32_t line) {
  for (unsigned level = 0; level < machine.levels; level++) {
    if (has_tag(&core->caches[level], line)) return true;
  }
  return false;
}

/* The part of a miss's latency that the prefetcher does not hide. */
static double exposure(struct core* core, uint32_t line) {
  for (struct stream* stream = core->streams; stream < core->streams + STREAMS; stream++) {
    if (line != stream->line + 1 && line != stream->line - 1) continue;
    stream->line = line;
    if (stream->length++ < STREAM_LENGTH) return 1;
    return MIN(1, machine.costs[COST_STREAMED_LINE] / machine.latencies[FROM_MEMORY][0][0]);
  }
  core->streams[core->oldest_stream++ % STREAMS] = (struct stream){line, 1};
  return 1;
}

static bool holds(const struct line* line, unsigned core) {
  return line->holders[core / 64] >> core % 64 & 1;
}

/* Returns MAX_CORES if there is none from `first` on. */
static unsigned next_holder(const struct line* line, unsigned first) {
  for (unsigned word = first / 64; word < MAX_CORES / 64; word++) {
    const uint64_t bits = line->holders[word] & (word == first / 64 ? ~0ULL << first % 64 : ~0ULL);
    if (bits) return word * 64 + __builtin_ctzll(bits);
  }
  return MAX_CORES;
}

static enum fetch fetch_for(const struct line* line, enum event_kind kind) {
  if (kind == EVENT_LOAD) return line->modified ? LOAD_MODIFIED : LOAD_SHARED;
  if (!line->modified) return STORE_SHARED;
  return kind == EVENT_STORE ? STORE_MODIFIED : ATOMIC_MODIFIED;
}

/* A load is served by the nearest holder, and a write waits for the farthest. Zero if none has it.
 */
static double transfer_time(const struct line* line, uint32_t number, unsigned core,
                            enum event_kind kind) {
  const double* to = machine.latencies[fetch_for(line, kind)][die_of(core)];
  double time = 0;
  for (unsigned holder = next_holder(line, 0); holder < MAX_CORES;
       holder = next_holder(line, holder + 1)) {
    const double latency = to[die_of(holder)];
    const bool matters = time == 0 || (kind == EVENT_LOAD ? latency < time : latency > time);
    if (holder != core && matters && is_cached(&cores[holder], number)) time = latency;
  }
  return time;
}

static double local_time(const struct line* line, unsigned core, unsigned level, bool was_held) {
  const unsigned die = die_of(core);
  const bool is_first_use = !was_held && line->version == 0;
  if (is_first_use && warm_lines[die] > 0) {
    warm_lines[die] -= level == machine.levels;
    return 0;
  }
  if (level == machine.levels || (!was_held && !is_first_use)) {
    return machine.latencies[FROM_MEMORY][die][line->home];
  }
  return level == 0 ? 0 : machine.caches[level].latency;
}

static void grant_leases(const struct line* line, uint32_t number, double until, bool to_write) {
  if (!to_write && !line->modified) return;
  for (unsigned holder = next_holder(line, 0); holder < MAX_CORES;
       holder = next_holder(line, holder + 1)) {
    struct lease* lease = &cores[holder].leases[number % LEASES];
    if (lease->line != number) *lease = (struct lease){.line = number};
    if (line->modified) lease->writable_until = until;
    lease->readable_until = until;
  }
}

static bool has_lease(const struct core* core, uint32_t line, bool to_write, double now) {
  const struct lease* lease = &core->leases[line % LEASES];
  return lease->line == line && now < (to_write ? lease->writable_until : lease->readable_until);
}

struct delay obtain_line(unsigned number, const struct event* access, enum event_kind kind,
                         double now) {
  struct core* core = &cores[number];
  struct line* line = line_of(access);
  const bool writes = is_write(kind);
  const bool was_held = holds(line, number);
  const unsigned level = find_level(core, access->line);
  struct delay delay = {translate(core, access), 0};
  if (has_lease(core, access->line, writes, now)) return delay;
  if (!line->used) line->home = die_of(number);
  line->used = true;

  const bool is_local = writes ? was_held && line->modified : was_held || line->version == 0;
  double latency = is_local ? 0 : transfer_time(line, access->line, number, kind);
  if (latency > 0) {
    const double start = MAX(now, line->busy_until);
    if (start == now) latency *= exposure(core, access->line);
    grant_leases(line, access->line, start + latency / 2, writes);
    /* Any number of cores can copy a shared line at once. */
    if (writes || line->modified) line->busy_until = start + latency;
    delay.transfer = start + latency - now;
    line->modified = false;
  } else if (level > 0 || !was_held) {
    delay.local += local_time(line, number, level, was_held) * exposure(core, access->line);
  }
  if (writes) {
    memset(line->holders, 0, sizeof line->holders);
    line->modified = true;
  } else if (!was_held) {
    line->modified = false;
  }
  line->holders[number / 64] |= 1ULL << number % 64;
  return delay;
}
