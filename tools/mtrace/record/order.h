/* The order between cores that the replay must keep. The rest is the emulator's, and is dropped.
 *
 * - A core that spun or halted awaits the write that ended its wait. The spinning is not work.
 * - A core that ends the wait of another, after both changed one word atomically, awaits the start
 *   of that wait. So a barrier opens when all have come, whichever came last in the emulator.
 * - A core that reads another's write follows the start of the turn that wrote it, unless it writes
 *   that line too: updates of a counter, or under a lock, can happen in any order.
 *
 * Ticks make no order. */
#ifndef MTRACE_RECORD_ORDER_H
#define MTRACE_RECORD_ORDER_H

#include "../event.h"

/* The last write to a line. All zeros is none. */
struct origin {
  uint32_t turn;
  uint32_t turn_start; /* a position of the writer's */
  uint32_t position;   /* after its first write to the line in that turn */
  uint8_t core;
  bool polled;
};

/* Counts the turns of all cores, from one. */
extern uint32_t turn;

void forget_order(void);

void begin_turn(unsigned number);
void end_turn(unsigned number);

/* Call this before the access is appended, and note_write after. `is_new` says that the core may
 * not have seen the line's last write. */
void note_use(unsigned number, struct origin* origin, enum event_kind kind, bool is_new);
void note_write(unsigned number, struct origin* origin);

/* What the core has done since its last pause is more than one more turn of a spin loop. */
void note_progress(unsigned number);

/* `now` is in this core's instructions. */
void note_pause(unsigned number, uint64_t now, uint32_t site);
void note_halt(unsigned number);
void note_shootdown(unsigned number);

/* The core waits no longer, though it has seen no news. */
void stop_waiting(unsigned number);

#endif
