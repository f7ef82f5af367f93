#include "play.h"

#include "causes.h"
#include "locks.h"
#include "machine.h"

enum {
  MOST_PASSES = 16,
  SEEN_LINES = 8,
  LONGEST_RETRY = 256, /* instructions from reading a word to swapping it */
  SHORTEST_RETRY = 3,
};

/* What each core last saw of a line, by which its compare-and-swap succeeds or fails. */
static struct seen {
  uint32_t line;
  uint32_t version;
  uint64_t instructions;
} seen[MAX_CORES][SEEN_LINES];

static bool independent;
static unsigned on_first_pass;

/* Idle cores' time is shared out among the cores that are busy. */
static double with_idle_share(double cycles) {
  return cycles + cycles * idle_cores / (machine.cores - idle_cores - locked_out_cores);
}

static void work(struct core* core, const struct event* event, enum activity activity,
                 double cycles) {
  spend(core, event->in_tick ? TICKS : activity, cycles);
  if (idle_cores == 0 || cycles == 0) return;
  const double lost = with_idle_share(cycles) - cycles;
  if (core->section) {
    charge_lock(core->number, core->section, lost, false);
  } else {
    charge_serial(core->number, event->site, lost);
  }
}

static void fetch(struct core* core, const struct event* event, enum event_kind kind) {
  const struct delay delay = obtain_line(core->number, event, kind, core->clock);
  work(core, event, MEMORY, delay.local);
  if (delay.transfer > 0) {
    spend(core, event->in_tick ? TICKS : LINES, delay.transfer);
    charge_transfer(core->number, event, with_idle_share(delay.transfer));
  } else if (is_atomic(kind)) {
    work(core, event, WORK, machine.costs[COST_ATOMIC]);
  }
}

static bool swap_fails(const struct core* core, const struct event* event, const struct seen* last,
                       const struct line* line) {
  return event->kind == EVENT_SWAP && event->lock == LOCK_NONE && last->line == event->line &&
         last->version != line->version &&
         core->instructions - last->instructions <= LONGEST_RETRY &&
         bytes_of(event) & line->bytes_written;
}

static enum outcome take_effect(struct core* core, const struct event* event) {
  if (event->lock == LOCK_RELEASE) {
    release_lock(core);
  } else if (event->lock != LOCK_NONE) {
    const enum outcome outcome = try_lock(core);
    if (outcome != OUTCOME_DONE) return outcome;
  }
  struct line* line = line_of(event);
  struct seen* last = &seen[core->number][event->line % SEEN_LINES];
  if (swap_fails(core, event, last, line)) {
    const uint64_t retry = MAX(core->instructions - last->instructions, SHORTEST_RETRY);
    spend(core, LINES, (double)retry * machine.costs[COST_INSTRUCTION]);
    last->version = line->version;
    core->phase = PHASE_READY;
    return OUTCOME_GO_ON;
  }
  if (is_write(event->kind)) {
    if (line->writer != core->number) line->bytes_written = 0;
    line->bytes_written |= bytes_of(event);
    line->writer = core->number;
    line->version = line->version + 1 ?: 1;
  }
  *last = (struct seen){event->line, line->version, core->instructions};
  return OUTCOME_DONE;
}

static uint32_t reached_by(const struct core* core) {
  return core->passes || core->finished ? UINT32_MAX : core->next;
}

static enum outcome await(struct core* core, const struct event* event) {
  if (core->passes || (independent && event->kind == EVENT_FOLLOW)) return OUTCOME_DONE;
  if (event->address >= machine.cores) return OUTCOME_DONE;
  struct core* other = &cores[event->address];
  if (other == core || reached_by(other) >= event->line) return OUTCOME_DONE;
  core->awaits = other;
  core->awaited = event->line;
  other->least_awaited = MIN(other->least_awaited, event->line);
  idle_cores++;
  return OUTCOME_BLOCKED;
}

static void stop_awaiting(struct core* core, double now) {
  spend(core, IDLE, MAX(0, now - core->clock));
  if (core->events[core->next].kind == EVENT_WAKE) {
    spend(core, INTERRUPTS, machine.costs[COST_INTERRUPT]);
  }
  core->awaits = NULL;
  core->phase = PHASE_HAS_LINE;
  idle_cores--;
  make_ready(core);
}

static void announce_progress(struct core* core) {
  if (reached_by(core) < core->least_awaited) return;
  core->least_awaited = UINT32_MAX;
  for (struct core* other = cores; other < cores + machine.cores; other++) {
    if (other->awaits != core) continue;
    if (other->awaited <= reached_by(core)) {
      stop_awaiting(other, core->clock);
    } else {
      core->least_awaited = MIN(core->least_awaited, other->awaited);
    }
  }
}

/* The emulator's cores share one clock, so a trace has far more ticks than are due. */
static void begin_tick(struct core* core) {
  core->tick_is_due = core->clock >= core->next_tick;
  if (!core->tick_is_due) return;
  const uint64_t missed = (uint64_t)((core->clock - core->next_tick) / machine.tick_period);
  core->next_tick += (double)(missed + 1) * machine.tick_period;
}

static bool is_left_out(const struct core* core, const struct event* event) {
  if (!event->routine || core->tick_is_due) return false;
  return event->lock != LOCK_RELEASE || !holds_lock(core);
}

static enum outcome act(struct core* core, const struct event* event) {
  switch ((enum event_kind)event->kind) {
    case EVENT_LOAD:
    case EVENT_STORE:
    case EVENT_ATOMIC:
    case EVENT_SWAP:
      fetch(core, event, event->kind);
      core->phase = PHASE_HAS_LINE;
      return OUTCOME_GO_ON;
    case EVENT_AWAIT:
    case EVENT_WAKE:
    case EVENT_FOLLOW: return await(core, event);
    case EVENT_SYSCALL: work(core, event, WORK, machine.costs[COST_SYSTEM_CALL]); break;
    case EVENT_INTERRUPT:
    case EVENT_TICK: work(core, event, INTERRUPTS, machine.costs[COST_INTERRUPT]); break;
    case EVENT_FLUSH_TLB: flush_tlb(core->number); __attribute__((fallthrough));
    case EVENT_FLUSH_PAGE: work(core, event, MEMORY, machine.costs[COST_TLB_FLUSH]); break;
    case EVENT_OPERATION: core->operations++; break;
    case EVENT_WORK:
    case EVENT_START: break;
    default: fail("the trace of core %u is damaged", core->number);
  }
  return OUTCOME_DONE;
}

static enum outcome advance(struct core* core) {
  const struct event* event = &core->events[core->next];
  switch (core->phase) {
    case PHASE_BEFORE:
      if (event->kind == EVENT_TICK) begin_tick(core);
      if (is_left_out(core, event)) return OUTCOME_DONE;
      core->instructions += event->instructions;
      work(core, event, WORK, event->instructions * machine.costs[COST_INSTRUCTION]);
      core->phase = PHASE_READY;
      return OUTCOME_GO_ON;
    case PHASE_READY: return act(core, event);
    case PHASE_HAS_LINE: return is_access(event->kind) ? take_effect(core, event) : OUTCOME_DONE;
    case PHASE_LOOK:
      fetch(core, event, EVENT_LOAD);
      core->phase = PHASE_LOOKED;
      return OUTCOME_GO_ON;
    case PHASE_LOOKED: return look_at_lock(core);
    default: return sleep_on_lock(core);
  }
}

static void go_to_next(struct core* core) {
  core->phase = PHASE_BEFORE;
  if (++core->next == core->end) {
    on_first_pass -= core->passes++ == 0;
    core->next = core->first;
    core->finished = !independent || core->passes == MOST_PASSES;
    idle_cores += core->finished;
  }
  announce_progress(core);
}

/* Taking locks in a new order, while keeping the trace's waits, can close a cycle. */
static void break_cycle(struct core* core) {
  struct core* lock_waiter = NULL;
  struct core* other = core;
  for (unsigned length = 0; other && length < machine.cores; length++) {
    if (other->wants) lock_waiter = other;
    other = blocker_of(other);
    if (other != core) continue;
    if (lock_waiter) {
      break_lock(lock_waiter, core->clock);
    } else {
      stop_awaiting(core, core->clock);
    }
    return;
  }
}

static void run_while_earliest(struct core* core) {
  do {
    const enum outcome outcome = advance(core);
    if (outcome == OUTCOME_BLOCKED) {
      break_cycle(core);
      return;
    }
    if (outcome == OUTCOME_DONE) go_to_next(core);
  } while (!core->finished && on_first_pass && is_earliest(core));
  if (!core->finished) make_ready(core);
}

/* For a lock whose holder has finished, or whose release lies beyond the part that is replayed. */
static struct core* break_stall(double now) {
  for (struct core* core = cores; core < cores + machine.cores; core++) {
    if (!core->wants) continue;
    break_lock(core, now);
    return take_earliest();
  }
  fail("the trace's cores wait for each other");
}

void play(bool are_independent) {
  independent = are_independent;
  for (struct core* core = cores; core < cores + machine.cores; core++) {
    core->next = core->first;
    core->least_awaited = UINT32_MAX;
    /* Spread over the period, so that even a short trace has its share of ticks. */
    core->next_tick = machine.tick_period * (core->number + 0.5) / machine.cores;
    core->finished = core->first == core->end;
    idle_cores += core->finished;
    on_first_pass += !core->finished;
    if (!core->finished) make_ready(core);
  }
  for (double now = 0; on_first_pass;) {
    struct core* core = take_earliest() ?: break_stall(now);
    now = core->clock;
    run_while_earliest(core);
  }
}
