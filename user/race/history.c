#include "race/history.h"

#include <limits.h>
#include <stdio.h>

struct search {
  struct state state;
  struct {
    int done;
    struct progress progress;
  } rows[MAX_THREADS + 2];
};

/* Tries each call that began before any unfinished one ended. */
static bool can_finish(const struct history* history, const struct search* search) {
  long first_end = LONG_MAX;
  for (int row = 0; row < history->row_count; row++) {
    int done = search->rows[row].done;
    if (done < CALLS && history->rows[row][done].ended < first_end)
      first_end = history->rows[row][done].ended;
  }
  if (first_end == LONG_MAX) return true;

  for (int row = 0; row < history->row_count; row++) {
    if (search->rows[row].done == CALLS) continue;
    const struct call* call = &history->rows[row][search->rows[row].done];
    if (call->began > first_end) continue;
    struct search next = *search;
    long expected = history->subject->model(&next.state, call, &next.rows[row].progress);
    if (!next.rows[row].progress.half_done) {
      if (expected != call->result) continue;
      next.rows[row].done++;
    }
    if (can_finish(history, &next)) return true;
  }
  return false;
}

bool is_explained(const struct history* history) {
  return can_finish(history, &(struct search){0});
}

bool has_overlap(const struct history* history) {
  for (int index = 0; index < history->row_count * CALLS; index++) {
    const struct call* call = &history->rows[index / CALLS][index % CALLS];
    if (call->ended != call->began + 1) return true;
  }
  return false;
}

void print_history(const struct history* history) {
  for (int index = 0; index < history->row_count * CALLS; index++) {
    const struct call* call = &history->rows[index / CALLS][index % CALLS];
    printf("  row %d, from %2ld to %2ld: %s %d %d, value %d, gave %ld\n", index / CALLS,
           call->began, call->ended, history->subject->kinds[call->kind], call->first, call->second,
           call->value, call->result);
  }
}
