/* What a count of instructions hides: work that takes one instruction, and many cycles on silicon.
 * Count mode adds it to its report with the option hidden=on. */
#ifndef MTRACE_HIDDEN_H
#define MTRACE_HIDDEN_H

#include "mtrace.h"

/* As the members of struct mode. */
void instrument_hidden(struct qemu_plugin_insn* instruction, struct site* site);
void begin_hidden(void);
void report_hidden(FILE* output);
void mark_hidden(unsigned core, enum abel_marker marker);

#endif
