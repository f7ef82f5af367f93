/* Record mode: writes each window's trace to a file, for the replay program.
 *
 * The option traces=DIRECTORY says where. A line that one core alone used, or that none wrote,
 * can never move between caches, so accesses to it are left out and only their instructions stay.
 *
 * Timer interrupts are left out too. The guest's clock advances with the instructions of all cores
 * together, so each of 80 cores would take 80 times too many. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "context.h"
#include "event.h"
#include "mtrace.h"

struct line_users {
  uint8_t last_core;
  bool used : 1;
  bool several_cores : 1;
  bool written : 1;
};

struct page_users {
  struct line_users lines[PAGE_SIZE / LINE_SIZE];
};

static struct core {
  const struct site* previous;
  unsigned instructions; /* that no event carries yet */
  bool taking_turn;
} cores[MAX_CORES];

static GArray* events;
static GHashTable* pages;
static uint64_t instructions;
static uint64_t timer_instructions;

__attribute__((constructor)) static void make_tables(void) {
  events = ARRAY_OF(struct event);
  pages = table_new();
}

static struct line_users* users_of(uint32_t line) {
  enum { LINES = PAGE_SIZE / LINE_SIZE };
  struct page_users* page = table_obtain(pages, line / LINES, sizeof *page);
  return &page->lines[line % LINES];
}

static void append(unsigned core, enum event_kind kind, uint32_t line) {
  const struct event event = {line, cores[core].instructions, core, kind};
  g_array_append_val(events, event);
  cores[core].instructions = 0;
}

static void executed(unsigned number, void* data) {
  if (!window_open) return;
  number = running_core(number);
  const struct site* site = data;
  struct core* core = &cores[number];
  const bool counts = is_work(site, core->previous);
  core->previous = site;
  if (context_of(number, site) == ROLE_TIMER) {
    timer_instructions += counts;
    return;
  }
  instructions += counts;
  core->instructions += counts;
  if (site->kind == KIND_PAUSE) {
    if (!core->taking_turn) append(number, EVENT_PAUSE, 0);
    core->taking_turn = false;
  } else if (site->kind == KIND_HALT) {
    append(number, EVENT_HALT, 0);
  } else if (core->instructions == UINT16_MAX) {
    append(number, EVENT_WORK, 0);
  }
}

static void accessed(unsigned core, uint32_t info, uint64_t address, void* data) {
  const struct site* site = data;
  uint64_t physical;
  core = running_core(core);
  if (!window_open || context_of(core, site) == ROLE_TIMER) return;
  if (!to_physical(info, address, &physical)) return;
  const uint32_t line = physical / LINE_SIZE;
  enum event_kind kind = qemu_plugin_mem_is_store(info) ? EVENT_STORE : EVENT_LOAD;
  if (site->kind == KIND_LOCKED) kind = EVENT_ATOMIC;

  /* Accesses to one line in a row are one event, unless a later instruction needs more. */
  struct event* last = events->len ? &g_array_index(events, struct event, events->len - 1) : NULL;
  const bool repeats = last && last->core == core && is_access(last->kind) && last->line == line;
  if (repeats && kind <= last->kind) return;
  if (repeats && cores[core].instructions == 0) {
    last->kind = kind;
  } else {
    append(core, kind, line);
  }

  struct line_users* users = users_of(line);
  users->several_cores |= users->used && users->last_core != core;
  users->written |= is_write(kind);
  users->used = true;
  users->last_core = core;
}

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  follow_context(instruction, site);
  if (!is_work(site, NULL)) return;
  on_execute(instruction, executed, site);
  on_memory(instruction, accessed, site);
}

static void mark(unsigned core, enum abel_marker marker) {
  if (marker == ABEL_MARK_OPERATION) append(core, EVENT_OPERATION, 0);
  if (marker != ABEL_MARK_TURN) return;
  append(core, EVENT_TURN, 0);
  cores[core].taking_turn = true;
}

static void begin(void) {
  memset(cores, 0, sizeof cores);
  g_array_set_size(events, 0);
  instructions = timer_instructions = 0;
  g_hash_table_remove_all(pages);
}

static bool matters(const struct event* event) {
  if (!is_access(event->kind)) return true;
  const struct line_users* users = users_of(event->line);
  return users->several_cores && users->written;
}

static void write_trace(FILE* file) {
  unsigned carried[MAX_CORES] = {0};
  for (size_t index = 0; index < events->len; index++) {
    struct event event = g_array_index(events, struct event, index);
    unsigned* owed = &carried[event.core];
    if (*owed + event.instructions > UINT16_MAX) {
      fwrite(&(struct event){0, *owed, event.core, EVENT_WORK}, sizeof event, 1, file);
      *owed = 0;
    }
    *owed += event.instructions;
    if (!matters(&event)) continue;
    event.instructions = *owed;
    *owed = 0;
    fwrite(&event, sizeof event, 1, file);
  }
}

static void report(FILE* output) {
  static unsigned number;
  if (!option("traces")) fail("record mode needs the argument traces=");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%u.trace", option("traces"), number);
  FILE* file = fopen(path, "w");
  if (file) write_trace(file);
  if (!file || ferror(file) || fclose(file) != 0)
    fail("cannot write %s: %s", path, strerror(errno));
  fprintf(output, ",\"trace\":\"%u.trace\",\"instructions\":%" PRIu64 ",\"timer\":%" PRIu64,
          number++, instructions, timer_instructions);
}

const struct mode record_mode = {"record", instrument, begin, report, mark};
