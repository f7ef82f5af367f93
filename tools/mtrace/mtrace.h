/* What the modes of the mtrace plugin share.
 *
 * The guest marks windows (see abel/marker.h), and the chosen mode writes one line of JSON for
 * each. Except in coverage mode, all virtual cores must run on one host thread. */
#ifndef MTRACE_H
#define MTRACE_H

#include <abel/marker.h>
#include <inttypes.h>
#include <stdio.h>

#include "core.h"
#include "site.h"
#include "support.h"

struct mode {
  const char* name;
  /* Attaches the mode's callbacks to an instruction that is being translated. */
  void (*instrument)(struct qemu_plugin_insn* instruction, struct site* site);
  /* Forgets everything about the last window. */
  void (*begin)(void);
  /* Prints the window's members of a JSON object, each after a comma. */
  void (*report)(FILE* output);
  /* Hears of each marker inside a window. May be NULL. */
  void (*mark)(unsigned core, enum abel_marker marker);
};

extern const struct mode count_mode, conflict_mode, sharing_mode, record_mode, coverage_mode;

extern bool window_open;

/* Returns the value of the plugin's argument `name=value`, or NULL. */
const char* option(const char* name);

static inline void on_execute(struct qemu_plugin_insn* instruction, execute_callback* callback,
                              struct site* site) {
  qemu_plugin_register_vcpu_insn_exec_cb(instruction, callback, QEMU_PLUGIN_CB_NO_REGS, site);
}

static inline void on_memory(struct qemu_plugin_insn* instruction, memory_callback* callback,
                             struct site* site) {
  qemu_plugin_register_vcpu_mem_cb(instruction, callback, QEMU_PLUGIN_CB_NO_REGS,
                                   QEMU_PLUGIN_MEM_RW, site);
}

/* For use in a memory callback. Fails for the registers of a device. */
static inline bool to_physical(uint32_t info, uint64_t address, uint64_t* physical) {
  const struct qemu_plugin_hwaddr* place = qemu_plugin_get_hwaddr(info, address);
  if (!place || qemu_plugin_hwaddr_is_io(place)) return false;
  *physical = qemu_plugin_hwaddr_phys_addr(place);
  return true;
}

/* Separates the items of a JSON array. `*printed` starts at zero. */
static inline void start_item(FILE* output, size_t* printed) {
  if ((*printed)++) fputc(',', output);
}

/* Whether to count the site as an instruction, given the one that its core ran before. */
static inline bool is_work(const struct site* site, const struct site* previous) {
  if (site->kind == KIND_REPEATED) return site != previous;
  return site->kind != KIND_NOP && site->kind != KIND_MARKER;
}

#endif
