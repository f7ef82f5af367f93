/* The cores, and the order in which they act: always the one whose clock is earliest. */
#ifndef MTRACE_REPLAY_CORES_H
#define MTRACE_REPLAY_CORES_H

#include "../event.h"
#include "../support.h"

enum activity { WORK, MEMORY, LINES, LOCKS, TICKS, INTERRUPTS, IDLE, ACTIVITY_COUNT };

/* How far a core has got with its next event. */
enum phase {
  PHASE_BEFORE, /* its instructions have yet to run */
  PHASE_READY,
  PHASE_HAS_LINE, /* and its access takes effect now */
  PHASE_LOOK,     /* it is to see whether the lock that it spins on is free */
  PHASE_LOOKED,
  PHASE_SLEEP, /* it has entered the kernel to wait for a lock */
};

struct core {
  unsigned number;
  const struct event* events;
  uint32_t first, end; /* of the positions that are replayed */
  uint32_t next;
  unsigned passes; /* finished */
  enum phase phase;
  double clock;
  bool finished;

  struct core* awaits; /* to reach `awaited`, while this core is blocked */
  uint32_t awaited;
  uint32_t least_awaited; /* of this core, by any other */

  struct lock* wants;          /* while it is blocked */
  const struct event* section; /* the taking of the contested lock that it holds, if any */
  bool has_waited;             /* for the lock that it is taking */

  double next_tick;
  bool tick_is_due;

  uint64_t operations, instructions;

  double spent[ACTIVITY_COUNT];
};

extern struct core cores[MAX_CORES];

/* Cores that have finished, or wait for another's progress. */
extern unsigned idle_cores;
extern unsigned locked_out_cores;

static inline void spend(struct core* core, enum activity activity, double cycles) {
  core->clock += cycles;
  core->spent[activity] += cycles;
}

/* A core is ready unless it acts, is blocked, or has finished. */
void make_ready(struct core* core);

/* Returns the ready core that is to act next, or NULL. */
struct core* take_earliest(void);

bool is_earliest(const struct core* core);

#endif
