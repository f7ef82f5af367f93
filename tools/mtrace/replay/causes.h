/* Where the modelled time went.
 *
 * Time that a core loses is charged to a line, to a lock, or to the code that ran while it was
 * idle. A line that has seldom moved has no account, and shares that of the instruction. */
#ifndef MTRACE_REPLAY_CAUSES_H
#define MTRACE_REPLAY_CAUSES_H

#include <stdio.h>

#include "cache.h"

/* Call this before the line learns of the access. */
void charge_transfer(unsigned core, const struct event* access, double cycles);

/* `taking` is the access that took the lock. */
void charge_lock(unsigned core, const struct event* taking, double cycles, bool waited);

void charge_serial(unsigned core, uint32_t site, double cycles);

/* Prints a JSON array, worst first. */
void report_causes(FILE* output);

#endif
