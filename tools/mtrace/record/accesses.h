/* Turns accesses to memory into events, and leaves out those that cannot miss.
 *
 * An access is left out if its line is among the core's last 16 KiB and no other core has lately
 * taken an interest in it. Atomic instructions and locks always stay. */
#ifndef MTRACE_RECORD_ACCESSES_H
#define MTRACE_RECORD_ACCESSES_H

#include <stdio.h>

#include "locks.h"

void forget_accesses(void);

void record_access(const struct access* access, uint32_t line);

void note_tick(unsigned core);

/* The next access to each line must be an event, since it may miss in the TLB. */
void note_tlb_flush(unsigned core);

/* Prints the member "labels": pairs of a physical page that cores shared, and its label. */
void report_labels(FILE* output);

#endif
