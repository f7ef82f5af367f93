#include "order.h"

#include <string.h>

#include "stream.h"

enum {
  POLLED_LINES = 2,   /* a spin loop watches at most the last so many lines that it loaded */
  LONGEST_SPIN = 256, /* instructions; anything longer between two pauses is work */
};

struct reading {
  const struct origin* line;
  struct origin write;
};

static struct core {
  uint32_t turn, previous_turn, turn_start;
  uint32_t followed[MAX_CORES]; /* the position that each other core is known to have reached */
  struct origin* loaded[POLLED_LINES];
  const struct origin* updated; /* by its last atomic instruction */

  struct wait {
    uint32_t turn;
    uint32_t position;
    enum event_kind kind;
    bool unanswered;
    struct origin* polled[POLLED_LINES];
  } wait;

  bool spinning; /* all since the last pause may yet prove to be one more turn of the loop */
  uint64_t paused_at;
} cores[MAX_CORES];

uint32_t turn;

static GArray* readings; /* in this turn */

void forget_order(void) {
  memset(cores, 0, sizeof cores);
  if (!readings) readings = ARRAY_OF(struct reading);
  g_array_set_size(readings, 0);
  turn = 0;
}

static void depend(unsigned number, enum event_kind kind, unsigned other, uint32_t position) {
  struct core* core = &cores[number];
  append(number, (struct event){.kind = kind, .address = other, .line = position});
  core->followed[other] = MAX(core->followed[other], position);
  core->spinning = false;
}

void begin_turn(unsigned number) {
  struct core* core = &cores[number];
  core->previous_turn = core->turn;
  core->turn = ++turn;
  core->turn_start = streams[number].length;
}

void end_turn(unsigned number) {
  for (size_t index = 0; index < readings->len; index++) {
    const struct reading* reading = &g_array_index(readings, struct reading, index);
    const struct origin* write = &reading->write;
    if (reading->line->core != number && write->turn_start > cores[number].followed[write->core]) {
      depend(number, EVENT_FOLLOW, write->core, write->turn_start);
    }
  }
  g_array_set_size(readings, 0);
}

/* A wait ends with the first news that the core sees. An interrupt can bring that news to a core
 * that then spins on, so news on a line that it was polling ends a wait as well. */
static bool ends_wait(struct wait* wait, const struct origin* origin) {
  bool ends = wait->unanswered;
  wait->unanswered = false;
  for (int index = 0; index < POLLED_LINES; index++) {
    if (wait->polled[index] != origin) continue;
    wait->polled[index] = NULL;
    ends = true;
  }
  return ends;
}

static void await_arrivals(unsigned number, struct origin* origin) {
  origin->polled = false;
  for (unsigned other = 0; other < MAX_CORES; other++) {
    const struct core* waiter = &cores[other];
    if (other == number || !waiter->updated || waiter->updated != cores[number].updated) continue;
    const bool polls = waiter->wait.polled[0] == origin || waiter->wait.polled[1] == origin;
    if (!polls) continue;
    origin->polled = true;
    if (waiter->wait.position > cores[number].followed[other]) {
      depend(number, EVENT_AWAIT, other, waiter->wait.position);
    }
  }
}

void note_use(unsigned number, struct origin* origin, enum event_kind kind, bool is_new) {
  struct core* core = &cores[number];
  if (origin->turn && origin->core != number) {
    if (origin->turn > core->wait.turn && ends_wait(&core->wait, origin)) {
      depend(number, core->wait.kind, origin->core, origin->position);
    } else if (is_new && kind == EVENT_LOAD && origin->turn_start > core->followed[origin->core]) {
      g_array_append_val(readings, ((struct reading){origin, *origin}));
    }
  }
  if (kind == EVENT_LOAD && core->loaded[0] != origin) {
    core->loaded[1] = core->loaded[0];
    core->loaded[0] = origin;
  }
  if (is_atomic(kind)) core->updated = origin;
  if (is_write(kind) && origin->polled) await_arrivals(number, origin);
}

void note_write(unsigned number, struct origin* origin) {
  if (origin->turn == turn) return;
  *origin = (struct origin){turn, cores[number].turn_start, streams[number].length, number,
                            origin->polled};
}

void note_progress(unsigned number) { cores[number].spinning = false; }

void note_pause(unsigned number, uint64_t now, uint32_t site) {
  struct core* core = &cores[number];
  end_turn(number);
  if (core->spinning && now - core->paused_at <= LONGEST_SPIN) {
    rewind_stream(number, core->wait.position);
  } else {
    append(number, (struct event){.site = site, .kind = EVENT_WORK});
  }
  core->wait = (struct wait){turn, streams[number].length, EVENT_AWAIT, true, {0}};
  for (int index = 0; index < POLLED_LINES; index++) {
    core->wait.polled[index] = core->loaded[index];
    if (core->loaded[index]) core->loaded[index]->polled = true;
  }
  core->spinning = true;
  core->paused_at = now;
}

void note_halt(unsigned number) {
  end_turn(number);
  cores[number].wait = (struct wait){.turn = turn, .kind = EVENT_WAKE, .unanswered = true};
  cores[number].spinning = false;
}

void note_shootdown(unsigned number) {
  struct core* core = &cores[number];
  if (core->wait.unanswered) return;
  core->wait = (struct wait){.turn = core->previous_turn, .kind = EVENT_WAKE, .unanswered = true};
}

void stop_waiting(unsigned number) {
  cores[number].wait = (struct wait){0};
  cores[number].spinning = false;
}
