/* What the host needs, besides symbols, to name the data at an address: the type of each page, and
 * where each core keeps its own variables. The kernel reveals both through ordinary loads. */
#ifndef MTRACE_NAMING_H
#define MTRACE_NAMING_H

#include <stdio.h>

#include "site.h"

/* Must see every instruction from the start of the boot. */
void follow_labels(struct qemu_plugin_insn* instruction, struct site* site);

/* An address inside the `label_page<T>` that last named this page, or zero. */
uint64_t label_of(uint64_t physical);

/* Must hear of the kernel's accesses to memory. */
void note_per_core_base(unsigned core, const struct site* site, uint64_t address);

/* Prints the member "bases": pairs of a core and the base of its %gs segment. */
void report_per_core_bases(FILE* output);

#endif
