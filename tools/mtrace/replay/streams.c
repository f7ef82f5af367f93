#include "streams.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../support.h"

enum {
  POLLED_LINES = 2,   /* a spin loop watches at most the last so many lines that it used */
  LONGEST_SPIN = 256, /* instructions; anything longer between two pauses is work */
};

struct history {
  struct line line;
  struct position last_write;
  uint64_t written_at; /* counted in events of the trace */
};

static struct reader {
  bool started;
  GArray* steps;
  const struct history* recent[POLLED_LINES];

  /* The last wait. */
  uint64_t waited_at;
  bool unanswered;
  const struct history* polled[POLLED_LINES];

  /* The steps since the last pause, while they may yet prove to be one more turn of a spin loop. */
  bool spinning;
  size_t steps_before_spin;
  uint64_t spin_instructions;
} readers[MAX_CORES];

static GHashTable* histories;

static void start_waiting(struct reader* reader, uint64_t now, bool polls) {
  reader->waited_at = now;
  reader->unanswered = true;
  for (int index = 0; index < POLLED_LINES; index++) {
    reader->polled[index] = polls ? reader->recent[index] : NULL;
  }
}

/* A wait ends with the first news that the core sees. An interrupt can bring that news to a core
 * that then spins on, so news on a line that it was polling ends a wait as well. */
static bool ends_wait(struct reader* reader, const struct history* history) {
  bool ends = reader->unanswered;
  reader->unanswered = false;
  for (int index = 0; index < POLLED_LINES; index++) {
    if (reader->polled[index] != history) continue;
    reader->polled[index] = NULL;
    ends = true;
  }
  return ends;
}

static void describe_access(struct step* step, struct position position, uint32_t line,
                            uint64_t now) {
  struct reader* reader = &readers[position.core];
  struct history* history = table_obtain(histories, line, sizeof *history);
  step->line = &history->line;

  const bool is_news =
      history->written_at > reader->waited_at && history->last_write.core != position.core;
  if (is_news && ends_wait(reader, history)) {
    step->awaits = history->last_write;
    reader->spinning = false;
  }
  if (is_write(step->kind)) {
    history->last_write = position;
    history->written_at = now;
    reader->spinning = false;
  }
  if (reader->recent[0] != history) {
    memmove((void*)&reader->recent[1], (void*)reader->recent,
            sizeof reader->recent - sizeof(struct history*));
    reader->recent[0] = history;
  }
}

static void add_event(struct stream* stream, const struct event* event, uint64_t now) {
  struct reader* reader = &readers[event->core];
  GArray* steps = g_array_set_size(reader->steps, reader->steps->len + 1);
  struct step* step = &g_array_index(steps, struct step, steps->len - 1);
  *step = (struct step){.kind = event->kind, .instructions = event->instructions};
  reader->spin_instructions += event->instructions;

  if (is_access(event->kind)) {
    describe_access(step, (struct position){event->core, steps->len}, event->line, now);
  } else if (event->kind == EVENT_PAUSE) {
    if (reader->spinning && reader->spin_instructions <= LONGEST_SPIN) {
      g_array_set_size(steps, reader->steps_before_spin);
    }
    start_waiting(reader, now, true);
    reader->spinning = true;
    reader->steps_before_spin = steps->len;
    reader->spin_instructions = 0;
  } else if (event->kind == EVENT_HALT) {
    start_waiting(reader, now, false);
    reader->spinning = false;
  } else if (event->kind != EVENT_WORK) {
    stream->operations += event->kind == EVENT_OPERATION;
    *reader = (struct reader){.started = true, .steps = steps}; /* it waits no longer */
  }
}

void read_streams(const char* path, struct stream* streams, unsigned cores) {
  FILE* file = fopen(path, "r");
  if (!file) fail("cannot read %s: %s", path, strerror(errno));
  histories = table_new();
  for (unsigned core = 0; core < cores; core++) readers[core].steps = ARRAY_OF(struct step);
  struct event event;
  for (uint64_t now = 1; fread(&event, sizeof event, 1, file) == 1; now++) {
    if (event.kind > EVENT_OPERATION) fail("%s is not a trace", path);
    if (event.core >= cores) continue;
    if (readers[event.core].started) add_event(&streams[event.core], &event, now);
    readers[event.core].started |= event.kind == EVENT_TURN;
  }
  if (ferror(file)) fail("cannot read %s: %s", path, strerror(errno));
  fclose(file);
  for (unsigned core = 0; core < cores; core++) {
    streams[core].steps = g_array_steal(readers[core].steps, &streams[core].count);
  }
}
