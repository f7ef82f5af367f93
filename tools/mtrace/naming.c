#include "naming.h"

#include "mtrace.h"

static GHashTable* labels; /* by physical page */
static uint64_t bases[MAX_CORES];

__attribute__((constructor)) static void make_table(void) { labels = table_new(); }

static void label_read(unsigned core, uint32_t info, uint64_t address, void* data) {
  (void)core;
  const struct site* site = data;
  uint64_t physical;
  /* The function's other accesses, to its stack, are wider than a byte. */
  if (qemu_plugin_mem_size_shift(info) != 0 || !to_physical(info, address, &physical)) return;
  *(uint64_t*)table_obtain(labels, physical / PAGE_SIZE, sizeof site->pc) = site->pc;
}

void follow_labels(struct qemu_plugin_insn* instruction, struct site* site) {
  if (site->role == ROLE_LABEL) on_memory(instruction, label_read, site);
}

uint64_t label_of(uint64_t physical) {
  const uint64_t* label = table_find(labels, physical / PAGE_SIZE);
  return label ? *label : 0;
}

void note_per_core_base(unsigned core, const struct site* site, uint64_t address) {
  if (site->kind == KIND_PER_CORE_LOAD && is_kernel_address(site->pc)) {
    bases[core] = address - site->operand;
  }
}

void report_per_core_bases(FILE* output) {
  fputs(",\"bases\":[", output);
  size_t printed = 0;
  for (unsigned core = 0; core < MAX_CORES; core++) {
    if (!bases[core]) continue;
    start_item(output, &printed);
    fprintf(output, "[%u,%" PRIu64 "]", core, bases[core]);
  }
  fputc(']', output);
}
