/* Short turns, for the option turns=on.
 *
 * QEMU runs a busy core until a timer is due, and may pass another over for many ticks. A part of a
 * run would then hold the work of a few cores only, and would last until mtrace-run had a turn. */
#ifndef MTRACE_TURNS_H
#define MTRACE_TURNS_H

#include "mtrace.h"

/* Takes the first instruction of each block. */
void shorten_turns(struct qemu_plugin_insn* instruction, struct site* site);

#endif
