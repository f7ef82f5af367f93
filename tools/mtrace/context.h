/* Why each core is running the code that it runs: a system call, a fault, a timer and so on.
 *
 * Each way into the kernel pushes a context, and `iret` pops one. A switch of tasks goes unseen, so
 * the old task's context lasts until the core reaches user mode or halts. */
#ifndef MTRACE_CONTEXT_H
#define MTRACE_CONTEXT_H

#include "site.h"

/* Attaches the callbacks that keep contexts up to date. Call it before attaching any other. */
void follow_context(struct qemu_plugin_insn* instruction, struct site* site);

/* The role of the entry that led to `site`, which is running now. ROLE_NONE in user mode, and in
 * kernel code that no entry led to, such as the idle loop. */
enum role context_of(unsigned core, const struct site* site);

#endif
