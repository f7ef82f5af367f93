#include "accesses.h"

#include <string.h>

#include "../line_table.h"
#include "../mtrace.h"
#include "../naming.h"
#include "order.h"
#include "stream.h"

enum {
  RECENT_LINES = 256,
  OVERLAP = 4,     /* instructions within which two accesses to one line are one */
  BUSY_ROUNDS = 4, /* of turns, for which a line that has moved may move again at any moment */
};

struct history {
  struct origin origin;
  uint32_t written_in; /* a turn; unlike the origin's, that of a tick too */
  uint32_t busy_until; /* a turn */
  uint16_t user;       /* the last core to use it, plus one */
  bool shared;         /* since it was last written */
  bool used_by_tick;
};

static struct core {
  struct recent {
    uint32_t line;
    uint32_t turn; /* zero if the entry is empty */
    uint32_t recorded_at;
    bool written;
  } recent[RECENT_LINES];
  uint32_t ticks;
} cores[MAX_CORES];

static struct line_table histories;
/* For each core, the lines that its ticks have used and that it has not written since: which tick
 * came first. */
static GHashTable* first_ticks;

static GHashTable* labels;
static unsigned core_count; /* as far as has been seen */

__attribute__((constructor)) static void make_tables(void) {
  first_ticks = table_new();
  labels = g_hash_table_new(NULL, NULL);
}

void forget_accesses(void) {
  memset(cores, 0, core_count * sizeof *cores);
  line_table_clear(&histories);
  g_hash_table_remove_all(first_ticks);
  g_hash_table_remove_all(labels);
}

void note_tick(unsigned core) {
  core_count = MAX(core_count, core + 1);
  cores[core].ticks++;
}

void note_tlb_flush(unsigned core) { memset(cores[core].recent, 0, sizeof cores[core].recent); }

static void note_move(struct history* history, uint32_t line) {
  const uint64_t label = history->busy_until ? 0 : label_of((uint64_t)line * LINE_SIZE);
  if (label) g_hash_table_insert(labels, GSIZE_TO_POINTER(line / LINES_IN_PAGE), (void*)label);
  history->busy_until = turn + BUSY_ROUNDS * core_count;
}

static void update_history(struct history* history, uint32_t line, unsigned core, bool writes) {
  if (history->user != core + 1) {
    core_count = MAX(core_count, core + 1);
    history->shared = history->user != 0;
    history->user = core + 1;
    const bool is_fresh =
        history->written_in && turn - history->written_in < BUSY_ROUNDS * core_count;
    if (is_fresh) note_move(history, line);
  }
  if (!writes) return;
  if (history->shared) note_move(history, line);
  history->shared = false;
  history->written_in = turn;
}

static bool is_routine(unsigned core, struct history* history, uint32_t line, bool writes) {
  const uint64_t key = (uint64_t)line * MAX_CORES + core;
  if (!streams[core].in_tick) {
    if (writes && history->used_by_tick) g_hash_table_remove(first_ticks, GSIZE_TO_POINTER(key));
    return false;
  }
  history->used_by_tick = true;
  uint32_t* first = table_obtain(first_ticks, key, sizeof *first);
  if (!*first) *first = cores[core].ticks;
  return *first != cores[core].ticks && streams[core].is_timed;
}

static enum event_kind kind_of(const struct access* access, enum effect effect) {
  if (!access->is_store) return EVENT_LOAD;
  if (access->step->site->kind != KIND_LOCKED) return EVENT_STORE;
  return access->step->action == ACTION_SWAP && effect != EFFECT_NONE ? EVENT_SWAP : EVENT_ATOMIC;
}

/* The processor asks for a line once, if a store closely follows a load. */
static bool joins_load(unsigned core, const struct event* store) {
  struct event* last = last_event(core);
  if (!last || last->kind != EVENT_LOAD || last->line != store->line) return false;
  if (store->kind != EVENT_STORE || store->lock || streams[core].owed > OVERLAP) return false;
  last->kind = EVENT_STORE;
  return true;
}

void record_access(const struct access* access, uint32_t line) {
  const unsigned number = access->core;
  const enum effect effect = effect_of(access);
  if (!access->is_store && access->step->site->kind == KIND_LOCKED) return;
  const enum event_kind kind = kind_of(access, effect);
  const bool writes = is_write(kind);
  const bool in_tick = streams[number].in_tick;

  struct history* history = line_table_obtain(&histories, line, sizeof *history);
  struct recent* recent = &cores[number].recent[line % RECENT_LINES];
  const bool is_new = recent->line != line || !recent->turn || history->written_in > recent->turn;
  if (is_new) *recent = (struct recent){.line = line};
  if (history->shared) recent->written = false;
  recent->turn = turn;
  update_history(history, line, number, writes);
  if (!in_tick) note_use(number, &history->origin, kind, is_new);
  const bool routine = is_routine(number, history, line, writes);

  const bool is_busy = turn < history->busy_until;
  const bool overlaps = (uint32_t)access->now - recent->recorded_at <= OVERLAP;
  const bool matters = is_new || (writes && !recent->written) || is_atomic(kind) ||
                       effect != EFFECT_NONE || ((is_busy || in_tick) && !overlaps);
  if (matters) {
    const struct event event = {.address = access->address,
                                .line = line,
                                .site = number_of(access->step),
                                .kind = kind,
                                .size_shift = MIN(__builtin_ctz(access->size), 3),
                                .lock = effect == EFFECT_RELEASE ? LOCK_RELEASE : LOCK_NONE,
                                .routine = routine};
    if (!joins_load(number, &event)) append(number, event);
    recent->recorded_at = access->now;
    recent->written |= writes;
  }
  if (effect == EFFECT_TAKE) note_taking(number, streams[number].length - 1);
  if (effect != EFFECT_NONE || (kind == EVENT_STORE && is_busy)) note_progress(number);
  if (writes && !in_tick) note_write(number, &history->origin);
}

void report_labels(FILE* output) {
  fputs(",\"labels\":[", output);
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, labels);
  size_t printed = 0;
  for (void *page, *label; g_hash_table_iter_next(&iterator, &page, &label);) {
    start_item(output, &printed);
    fprintf(output, "[%zu,%zu]", GPOINTER_TO_SIZE(page), GPOINTER_TO_SIZE(label));
  }
  fputc(']', output);
}
