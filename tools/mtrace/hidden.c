/* QEMU 7.2 shows a plugin no registers, so all of this is told from opcodes and addresses. Each
 * write of CR3 is a flush, as it is on a processor without PCID, and the APIC must be in memory. */
#include "hidden.h"

#include <string.h>

#define APIC_COMMAND 0xfee00300 /* a store here sends an interrupt */

/* For each line of a page, the last of a core's operations that used it. They count from 1. */
struct page_uses {
  uint32_t operation[PAGE_SIZE / LINE_SIZE];
};

static GHashTable* pages; /* by physical page and core */

static struct {
  uint64_t ipis;
  uint64_t lines;     /* each operation's distinct lines, added up */
  uint64_t footprint; /* each core's distinct lines, added up */
  uint32_t finished_operations[MAX_CORES];
} counts;

static void touch(unsigned core, uint64_t physical) {
  struct page_uses* page =
      table_obtain(pages, physical / PAGE_SIZE * MAX_CORES + core, sizeof *page);
  uint32_t* last = &page->operation[physical % PAGE_SIZE / LINE_SIZE];
  const uint32_t operation = counts.finished_operations[core] + 1;
  counts.footprint += *last == 0;
  counts.lines += *last != operation;
  *last = operation;
}

static void accessed(unsigned core, uint32_t info, uint64_t address, void* site) {
  (void)site;
  if (!window_open) return;
  const struct qemu_plugin_hwaddr* place = qemu_plugin_get_hwaddr(info, address);
  if (!place) return;
  uint64_t physical = qemu_plugin_hwaddr_phys_addr(place);
  if (qemu_plugin_hwaddr_is_io(place)) {
    counts.ipis += physical == APIC_COMMAND && qemu_plugin_mem_is_store(info);
    return;
  }
  core = running_core(core);
  touch(core, physical);
  const unsigned room = LINE_SIZE - physical % LINE_SIZE;
  const bool straddles = 1U << qemu_plugin_mem_size_shift(info) > room;
  if (straddles && to_physical(info, address + room, &physical)) touch(core, physical);
}

static uint64_t executions_of(enum kind kind) {
  uint64_t total = 0;
  for (size_t index = 0; index < sites->len; index++) {
    const struct site* site = sites->pdata[index];
    if (site->kind == kind) total += site->executions;
  }
  return total;
}

void instrument_hidden(struct qemu_plugin_insn* instruction, struct site* site) {
  on_memory(instruction, accessed, site);
}

void begin_hidden(void) {
  if (!pages) pages = table_new();
  g_hash_table_remove_all(pages);
  memset(&counts, 0, sizeof counts);
}

void mark_hidden(unsigned core, enum abel_marker marker) {
  counts.finished_operations[core] += marker == ABEL_MARK_OPERATION;
}

void report_hidden(FILE* output) {
  const uint64_t cr3_writes = executions_of(KIND_WRITE_CR3);
  /* Global pages are flushed by turning a bit of CR4 off and on again. */
  const uint64_t flushes = cr3_writes + executions_of(KIND_WRITE_CR4) / 2;
  fprintf(output,
          ",\"hidden\":{\"tlb_flushes\":%" PRIu64 ",\"page_flushes\":%" PRIu64
          ",\"cr3_writes\":%" PRIu64 ",\"msr_writes\":%" PRIu64 ",\"ipis\":%" PRIu64
          ",\"lines\":%" PRIu64 ",\"footprint\":%" PRIu64 "}",
          flushes, executions_of(KIND_FLUSH_PAGE), cr3_writes, executions_of(KIND_WRITE_MSR),
          counts.ipis, counts.lines, counts.footprint);
}
