#include "locks.h"

#include <string.h>

#include "../vcpu.h"
#include "stream.h"

enum {
  MOST_HELD = 8,
  CALLS = 64,
  TICKET_REACH = 8,    /* instructions from drawing a ticket to looking whose turn it is */
  TRIAL_ATTEMPTS = 16, /* after so many with no release, a step is taken for something else */
};

enum style {
  STYLE_BITS,
  STYLE_BITS_AFTER_LOOKING, /* a load and then a cmpxchg, which is also how to count */
  STYLE_TICKET,
  STYLE_TOKEN, /* from one to zero, as in glibc's spin lock */
};

struct section {
  struct step* step;
  struct step* caller;
  int64_t depth; /* of calls, at `caller` */
  uint64_t address;
  uint64_t value; /* the bits that were set, or the ticket */
  uint64_t since;
  uint32_t position;
  unsigned size;
  enum style style;
};

static struct holder {
  struct section sections[MOST_HELD]; /* oldest first */
  unsigned count;
  struct step* calls[CALLS]; /* the innermost, in a ring */
  int64_t depth;
  uint64_t looked_at; /* the address of its last plain load */
  uint64_t loaded;    /* by the atomic instruction that is running */
  struct {
    uint64_t address, number, deadline;
  } ticket;
} holders[MAX_CORES];

void forget_locks(void) { memset(holders, 0, sizeof holders); }

static void close_section(struct holder* holder, unsigned index) {
  struct section* section = &holder->sections[index];
  memmove(section, section + 1, (--holder->count - index) * sizeof *section);
}

static enum effect open_section(const struct access* access, uint64_t value, enum style style) {
  struct holder* holder = &holders[access->core];
  if (holder->count == MOST_HELD) close_section(holder, 0);
  holder->sections[holder->count++] = (struct section){.step = access->step,
                                                       .caller = access->step,
                                                       .depth = holder->depth,
                                                       .address = access->address,
                                                       .value = value,
                                                       .since = access->now,
                                                       .size = access->size,
                                                       .style = style};
  access->step->attempts += access->step->attempts < TRIAL_ATTEMPTS;
  return EFFECT_TAKE;
}

static bool is_over(const struct section* section) {
  const uint64_t value = read_guest(section->address, section->size);
  const bool goes_up = section->style == STYLE_TICKET || section->style == STYLE_TOKEN;
  if (goes_up) return (uint8_t)value == (uint8_t)(section->value + 1);
  return (value & section->value) != section->value;
}

/* LOCK_NONE if the two steps were counting. */
static enum lock_role role_of(const struct section* section, const struct step* release) {
  if (section->step == release) return LOCK_NONE;
  if (section->style == STYLE_TICKET) return LOCK_TICKET;
  if (release->site->kind != KIND_LOCKED) return LOCK_SPIN;
  if (section->style == STYLE_TOKEN) return LOCK_NONE;
  if (section->step->action != ACTION_SWAP) return LOCK_SPIN;
  const bool clears = release->action == ACTION_SET || release->action == ACTION_CLEAR;
  return section->style == STYLE_BITS || clears ? LOCK_MUTEX : LOCK_NONE;
}

static bool releases(const struct access* access) {
  struct holder* holder = &holders[access->core];
  for (unsigned index = holder->count; index-- > 0;) {
    const struct section* section = &holder->sections[index];
    if (section->address != access->address || !is_over(section)) continue;
    const enum lock_role role = role_of(section, access->step);
    const bool was_lock = role != LOCK_NONE;
    if (was_lock) {
      set_lock_role(access->core, section->position, role, number_of(section->caller));
      section->step->was_released = true;
    }
    close_section(holder, index);
    return was_lock;
  }
  return false;
}

static enum effect effect_of_load(const struct access* access) {
  struct holder* holder = &holders[access->core];
  if (access->step->site->kind == KIND_LOCKED) {
    holder->loaded = read_guest(access->address, access->size);
    return EFFECT_NONE;
  }
  holder->looked_at = access->address;
  if (access->now >= holder->ticket.deadline) return EFFECT_NONE;
  const bool is_served = access->address != holder->ticket.address &&
                         read_guest(access->address, access->size) == holder->ticket.number;
  const bool is_near = access->address - holder->ticket.address + PAGE_SIZE < 2 * PAGE_SIZE;
  if (!is_served || !is_near) return EFFECT_NONE;
  holder->ticket.deadline = 0;
  return open_section(access, holder->ticket.number, STYLE_TICKET);
}

enum effect effect_of(const struct access* access) {
  if (!access->is_store) return effect_of_load(access);
  if (releases(access)) return EFFECT_RELEASE;
  struct step* step = access->step;
  if (step->site->kind != KIND_LOCKED) return EFFECT_NONE;

  struct holder* holder = &holders[access->core];
  const uint64_t before = holder->loaded;
  const uint64_t after = read_guest(access->address, access->size);
  if (after == before) return EFFECT_NONE;
  if (step->action == ACTION_ADD) {
    holder->ticket.address = access->address;
    holder->ticket.number = before;
    holder->ticket.deadline = access->now + TICKET_REACH;
  }
  if (step->action == ACTION_OTHER && before == 1 && after == 0 &&
      !is_kernel_address(access->address)) {
    return open_section(access, 0, STYLE_TOKEN);
  }
  step->counts |= (step->action != ACTION_SET && step->action != ACTION_SWAP) || before & ~after;
  if (step->counts) return EFFECT_CHANGE;
  const bool looked = step->action == ACTION_SWAP && holder->looked_at == access->address;
  return open_section(access, after & ~before, looked ? STYLE_BITS_AFTER_LOOKING : STYLE_BITS);
}

void note_taking(unsigned core, uint32_t position) {
  holders[core].sections[holders[core].count - 1].position = position;
}

void note_call(unsigned core, struct step* call) {
  holders[core].calls[(uint64_t)holders[core].depth++ % CALLS] = call;
}

void note_return(unsigned core) {
  struct holder* holder = &holders[core];
  struct step* call = holder->calls[(uint64_t)--holder->depth % CALLS];
  for (struct section* each = holder->sections; each < holder->sections + holder->count; each++) {
    if (!call || each->depth <= holder->depth) continue;
    each->caller = call;
    each->depth = holder->depth;
  }
}

void abandon_locks(unsigned core, bool only_kernel) {
  struct holder* holder = &holders[core];
  for (unsigned index = holder->count; index-- > 0;) {
    if (!only_kernel || is_kernel_address(holder->sections[index].step->site->pc)) {
      close_section(holder, index);
    }
  }
}

bool holds_lock(unsigned core, uint64_t since) {
  const struct holder* holder = &holders[core];
  for (unsigned index = 0; index < holder->count; index++) {
    const struct section* section = &holder->sections[index];
    const bool is_likely = section->step->was_released || section->step->attempts < TRIAL_ATTEMPTS;
    if (is_likely && section->since > since) return true;
  }
  return false;
}
