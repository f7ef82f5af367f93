/* Record mode: writes each window's trace for the replay program. docs/model.md has the method.
 *
 * The option traces=DIRECTORY says where, and limit=BYTES how large one may grow.
 *
 * Cores take short turns, so that they advance together as they would on a real machine. A turn
 * does not end while its core holds a lock, since the others would queue for the emulator's sake.
 */
#include <stdlib.h>
#include <string.h>

#include "../context.h"
#include "../mtrace.h"
#include "../naming.h"
#include "../vcpu.h"
#include "accesses.h"
#include "order.h"
#include "stream.h"

enum {
  TURN_LENGTH = 2000,      /* instructions */
  LONGEST_SECTION = 20000, /* others may find a lock held for longer than this */
  TRANSLATIONS = 64,
  NOBODY = MAX_CORES,
};

static struct core {
  struct step* last;
  uint64_t now; /* its instructions so far, from LONGEST_SECTION */
  unsigned turn_length;
  bool owes_tick_work;
  bool yielded;     /* by its own last instruction */
  bool taking_turn; /* its next pause waits for nothing */
} cores[MAX_CORES];

/* QEMU is slow to give physical addresses. An entry lasts for a turn, or until a fault or flush. */
static struct translation {
  uint64_t page, frame;
  uint64_t generation;
} translations[TRANSLATIONS];
static uint64_t generation = 1;

static unsigned running;
static unsigned interrupted; /* lost its turn to one of QEMU's timers, with a lock held */
static unsigned trace_number;

static bool is_in_section(unsigned number) {
  return holds_lock(number, cores[number].now - LONGEST_SECTION);
}

static void note(unsigned number, enum event_kind kind, struct step* step) {
  generation++;
  const bool routine = streams[number].in_tick && streams[number].is_timed;
  append(number, (struct event){.site = number_of(step), .kind = kind, .routine = routine});
}

static void switch_to(unsigned number) {
  if (running != NOBODY) {
    end_turn(running);
    const bool is_owed = interrupted == NOBODY && !cores[running].yielded && is_in_section(running);
    if (is_owed) interrupted = running;
    cores[running].turn_length = is_owed ? TURN_LENGTH : 0;
  }
  running = number;
  generation++;
  begin_turn(number);
  if (interrupted == number) interrupted = NOBODY;
  if (interrupted != NOBODY) yield_vcpu();
}

static void finish_turn(unsigned number, struct step* step) {
  note(number, EVENT_WORK, step);
  end_turn(number);
  begin_turn(number); /* no other core may want one */
  cores[number].turn_length = 0;
  yield_vcpu();
}

static void follow_entries(unsigned number, struct step* step, const struct site* previous) {
  const struct site* site = step->site;

  const bool in_tick = context_of(number, site) == ROLE_TIMER;
  if (in_tick != streams[number].in_tick) {
    if (streams[number].owed) note(number, EVENT_WORK, step);
    streams[number].in_tick = in_tick;
  }
  if (!previous) return;
  /* The function that does a tick's deferred work also starts with ROLE_TIMER. */
  if (previous->role == ROLE_TIMER && site->role == ROLE_TICK_WORK) {
    streams[number].is_timed = cores[number].owes_tick_work;
    cores[number].owes_tick_work = false;
  } else if (previous->role == ROLE_TIMER) {
    streams[number].is_timed = cores[number].owes_tick_work = true;
    note_tick(number);
    note(number, EVENT_TICK, step);
  }
  if (is_kernel_address(previous->pc) && !is_kernel_address(site->pc)) abandon_locks(number, true);
  if (site->role == ROLE_SYSCALL) note(number, EVENT_SYSCALL, step);
  if (site->role == ROLE_SHOOTDOWN) note_shootdown(number);
  if (site->role == ROLE_FAULT || site->role == ROLE_SHOOTDOWN || site->role == ROLE_INTERRUPT) {
    note(number, EVENT_INTERRUPT, step);
  }
}

static void executed(unsigned number, void* data) {
  if (!window_open) return;
  number = running_core(number);
  if (number != running) switch_to(number);
  struct step* step = data;
  const struct site* site = step->site;
  struct core* core = &cores[number];
  const struct site* previous = core->last ? core->last->site : NULL;
  follow_entries(number, step, previous);

  const bool counts = is_work(site, previous);
  core->last = step;
  core->now += counts;
  streams[number].owed += counts;
  core->yielded = site->kind == KIND_PAUSE || site->kind == KIND_HALT;
  if (site->kind == KIND_PAUSE) {
    if (!core->taking_turn) note_pause(number, core->now, number_of(step));
    core->taking_turn = false;
  } else if (site->kind == KIND_HALT) {
    note(number, EVENT_WORK, step);
    note_halt(number);
    abandon_locks(number, false);
  } else if (site->kind == KIND_RETURN) {
    note_return(number);
  } else if (step->action == ACTION_CALL) {
    note_call(number, step);
  } else if (step->action == ACTION_FLUSH_PAGE) {
    note(number, EVENT_FLUSH_PAGE, step);
  } else if (step->action == ACTION_FLUSH_TLB) {
    note(number, EVENT_FLUSH_TLB, step);
    note_tlb_flush(number);
  }
  core->turn_length += counts;
  if (core->turn_length >= TURN_LENGTH && !is_in_section(number)) finish_turn(number, step);
  if (streams[number].owed == UINT16_MAX) note(number, EVENT_WORK, step);
}

static bool translate(uint32_t info, uint64_t address, uint64_t* physical) {
  const uint64_t page = address / PAGE_SIZE;
  struct translation* known = &translations[page % TRANSLATIONS];
  if (known->page != page || known->generation != generation) {
    if (!to_physical(info, address, physical)) return false;
    *known = (struct translation){page, *physical / PAGE_SIZE, generation};
  }
  *physical = known->frame * PAGE_SIZE + address % PAGE_SIZE;
  return true;
}

static void accessed(unsigned number, uint32_t info, uint64_t address, void* data) {
  uint64_t physical;
  if (!window_open || running == NOBODY || !translate(info, address, &physical)) return;
  number = running_core(number);
  const struct access access = {number,
                                data,
                                address,
                                1U << qemu_plugin_mem_size_shift(info),
                                qemu_plugin_mem_is_store(info),
                                cores[number].now};
  note_per_core_base(number, access.step->site, address);
  record_access(&access, physical / LINE_SIZE);
}

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  find_vcpu_services();
  follow_context(instruction, site);
  if (!is_work(site, NULL) && site->role == ROLE_NONE) return;
  struct step* step = step_of(site);
  qemu_plugin_register_vcpu_insn_exec_cb(instruction, executed, QEMU_PLUGIN_CB_NO_REGS, step);
  qemu_plugin_register_vcpu_mem_cb(instruction, accessed, QEMU_PLUGIN_CB_NO_REGS,
                                   QEMU_PLUGIN_MEM_RW, step);
}

static void mark(unsigned core, enum abel_marker marker) {
  if (marker != ABEL_MARK_OPERATION && marker != ABEL_MARK_TURN) return;
  note(core, marker == ABEL_MARK_TURN ? EVENT_START : EVENT_OPERATION, cores[core].last);
  stop_waiting(core);
  cores[core].taking_turn = marker == ABEL_MARK_TURN;
}

static void begin(void) {
  if (!option("traces") || !option("limit")) fail("record mode needs traces= and limit=");
  g_autofree char* directory = g_strdup_printf("%s/%u", option("traces"), trace_number);
  begin_streams(directory, strtoull(option("limit"), NULL, 10));
  forget_accesses();
  forget_locks();
  forget_order();
  for (unsigned number = 0; number < MAX_CORES; number++) {
    cores[number] = (struct core){.now = LONGEST_SECTION};
  }
  running = interrupted = NOBODY;
}

static void report(FILE* output) {
  if (running != NOBODY) end_turn(running);
  fprintf(output, ",\"trace\":\"%u\",\"whole\":%s", trace_number++,
          finish_streams() ? "true" : "false");
  report_steps(output);
  report_labels(output);
  report_per_core_bases(output);
}

const struct mode record_mode = {"record", instrument, begin, report, mark};
