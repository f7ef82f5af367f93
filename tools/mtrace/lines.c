#include "lines.h"

#include "mtrace.h"
#include "naming.h"

GPtrArray* lines;
unsigned sharing_unit = LINE_SIZE;

static GHashTable* line_table;
static GHashTable* use_table;

__attribute__((constructor)) static void make_tables(void) {
  lines = g_ptr_array_new();
  line_table = table_new();
  use_table = table_new();
}

static void add_to_line(uint64_t number, struct use* use) {
  struct line* line = table_obtain(line_table, number, sizeof *line);
  if (line->uses) {
    line->last_use->next = use;
  } else {
    line->uses = use;
    g_ptr_array_add(lines, line);
  }
  line->last_use = use;
  line->written |= use->write;
  line->several_cores |= use->core != line->uses->core;
}

/* `size` bytes, all in one line, were used as `fresh` describes. */
static void note_in_line(const struct use* fresh, uint64_t physical, unsigned size) {
  const uint64_t number = physical / LINE_SIZE;
  const uint64_t who = (fresh->core * ROLE_COUNT + fresh->context) * 2 + fresh->write;
  const uint64_t key = hash_pair(hash_pair((uintptr_t)fresh->site, number), who);
  struct use* use = table_obtain(use_table, key, sizeof *use);
  if (!use->site) {
    *use = *fresh;
    use->label = label_of(physical);
    add_to_line(physical / sharing_unit, use);
  }
  use->bytes |= ((1ULL << size) - 1) << physical % LINE_SIZE;
  use->count++;
}

void note_access(unsigned core, uint32_t info, uint64_t address, const struct site* site,
                 enum role context) {
  uint64_t physical;
  if (!to_physical(info, address, &physical)) return;
  note_per_core_base(core, site, address);
  struct use use = {.site = site,
                    .address = address - address % LINE_SIZE,
                    .core = core,
                    .context = context,
                    .write = qemu_plugin_mem_is_store(info)};
  const unsigned size = 1U << qemu_plugin_mem_size_shift(info);
  const unsigned room = LINE_SIZE - physical % LINE_SIZE;
  note_in_line(&use, physical, size < room ? size : room);
  if (size <= room || !to_physical(info, address + room, &physical)) return;
  use.address += LINE_SIZE;
  note_in_line(&use, physical, size - room);
}

void forget_lines(void) {
  g_hash_table_remove_all(use_table);
  g_hash_table_remove_all(line_table);
  g_ptr_array_set_size(lines, 0);
}

void print_use(FILE* output, const struct use* use, uint64_t bytes) {
  const bool background = use->context == ROLE_NONE && is_kernel_address(use->site->pc);
  fprintf(output, "[%u,%s,\"%s\",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
          use->core, use->write ? "true" : "false",
          background ? "kernel" : role_names[use->context], use->site->pc, use->site->code,
          use->address + __builtin_ctzll(bytes), use->label, use->count);
}
