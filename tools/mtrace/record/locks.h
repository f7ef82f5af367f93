/* Recognises locks, in any program or kernel, by what they do to memory.
 *
 * A core takes a lock when an atomic instruction only sets bits of a word, and releases it when
 * another instruction of that core clears one of them. It takes a ticket lock when an xadd returns
 * the value that it next loads from elsewhere, and releases it by adding one there. Only the
 * release proves that it was a lock, so the event that took it is marked then. */
#ifndef MTRACE_RECORD_LOCKS_H
#define MTRACE_RECORD_LOCKS_H

#include "../event.h"
#include "step.h"

struct access {
  unsigned core;
  struct step* step;
  uint64_t address;
  unsigned size;
  bool is_store; /* QEMU announces an atomic instruction as a load and then a store */
  uint64_t now;  /* in this core's instructions */
};

enum effect {
  EFFECT_NONE,
  EFFECT_CHANGE, /* an atomic instruction changed its word */
  EFFECT_TAKE,   /* perhaps; pass the event's position to note_taking */
  EFFECT_RELEASE,
};

void forget_locks(void);

/* For use in a memory callback. */
enum effect effect_of(const struct access* access);

void note_taking(unsigned core, uint32_t position);

/* A lock is named after the outermost call that returned with it held. */
void note_call(unsigned core, struct step* call);
void note_return(unsigned core);

/* No lock is followed across a halt, nor the kernel's across a return to user mode. */
void abandon_locks(unsigned core, bool only_kernel);

/* Whether the core seems to hold a lock that it took after `since`. */
bool holds_lock(unsigned core, uint64_t since);

#endif
