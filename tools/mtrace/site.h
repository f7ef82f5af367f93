/* A site is one guest instruction, and what mtrace needs to know about it. */
#ifndef MTRACE_SITE_H
#define MTRACE_SITE_H

#include <glib.h>

#include "qemu.h"

enum kind {
  KIND_PLAIN,
  KIND_NOP,
  KIND_MARKER, /* the operand is its enum abel_marker */
  KIND_LOCKED,
  KIND_REPEATED, /* QEMU announces it once for each iteration */
  KIND_PAUSE,
  KIND_HALT,
  KIND_RETURN,
  KIND_SYSCALL,
  KIND_IRET,
  KIND_SYSRET,
  KIND_WRITE_CR3,
  KIND_WRITE_CR4,
  KIND_WRITE_MSR,
  KIND_FLUSH_PAGE,
  KIND_PER_CORE_LOAD, /* a load from %gs plus the operand */
};

/* What the kernel's symbols say about the code at an address. */
enum role {
  ROLE_NONE,
  ROLE_SYSCALL, /* these five mark the first instruction of a way into the kernel */
  ROLE_FAULT,
  ROLE_SHOOTDOWN,
  ROLE_TIMER,
  ROLE_INTERRUPT,
  ROLE_TICK_WORK, /* the rest of a function that starts with ROLE_TIMER, and ends in `ret` */
  ROLE_COPY,      /* moves the contents of files and of user memory */
  ROLE_LABEL,     /* gives a page a type */
  ROLE_COUNT,
};

extern const char* const role_names[ROLE_COUNT];

struct site {
  uint64_t pc;
  uint64_t code; /* its first eight bytes, by which the host tells programs apart */
  uint64_t operand;
  uint64_t executions; /* in this window; kept by count mode */
  enum kind kind;
  enum role role;
};

static inline bool is_kernel_address(uint64_t address) { return address >> 63; }

/* Reads lines of the form `START END ROLE`, with addresses in hexadecimal, in ascending order. */
void load_roles(const char* path);

/* Returns the instruction's site, which lives as long as the process. */
struct site* site_of(const struct qemu_plugin_insn* instruction);

/* Of struct site: all that there have been. */
extern GPtrArray* sites;

#endif
