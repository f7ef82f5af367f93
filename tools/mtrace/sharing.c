/* Sharing mode: the cache lines that one core writes and another uses, worst first.
 *
 * The emulator runs each core for a long while, so the order of accesses says little. A line is
 * ranked by how often its writes could have been fetched away in a parallel run: for each core,
 * the smaller of its writes and the other cores' accesses. The option lines=N limits the list,
 * user=off leaves out what user code does, and pairs=on takes each aligned pair of lines as one.
 *
 * Kernel stacks are left out. One moves with its task, and would outrank what is really shared. */
#include <stdlib.h>

#include "context.h"
#include "lines.h"
#include "mtrace.h"
#include "naming.h"

typedef unsigned __int128 byte_set; /* a bit for each byte of a pair of lines */

struct ranked {
  const struct line* line;
  size_t order;
  uint64_t transfers;
  bool false_sharing;
};

static void accessed(unsigned core, uint32_t info, uint64_t address, void* data) {
  core = running_core(core);
  if (window_open) note_access(core, info, address, data, context_of(core, data));
}

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  follow_context(instruction, site);
  if (is_kernel_address(site->pc) || !option("user")) on_memory(instruction, accessed, site);
}

static void begin(void) {
  sharing_unit = option("pairs") ? 2 * LINE_SIZE : LINE_SIZE;
  forget_lines();
}

static struct ranked rank(const struct line* line, size_t order) {
  struct tally {
    uint64_t accesses, writes;
    byte_set bytes_used, bytes_written;
  } cores[MAX_CORES] = {0};
  uint64_t accesses = 0;
  for (const struct use* use = line->uses; use; use = use->next) {
    struct tally* core = &cores[use->core];
    const byte_set bytes = (byte_set)use->bytes << use->address % sharing_unit;
    accesses += use->count;
    core->accesses += use->count;
    core->bytes_used |= bytes;
    if (!use->write) continue;
    core->writes += use->count;
    core->bytes_written |= bytes;
  }

  struct ranked ranked = {line, order, 0, true};
  byte_set used = 0;
  byte_set written = 0;
  for (const struct tally* core = cores; core < cores + MAX_CORES; core++) {
    const uint64_t by_others = accesses - core->accesses;
    ranked.transfers += core->writes < by_others ? core->writes : by_others;
    if ((core->bytes_written & used) || (core->bytes_used & written)) ranked.false_sharing = false;
    used |= core->bytes_used;
    written |= core->bytes_written;
  }
  return ranked;
}

static int worst_first(const void* first, const void* second) {
  const struct ranked* a = first;
  const struct ranked* b = second;
  if (a->transfers != b->transfers) return a->transfers > b->transfers ? -1 : 1;
  return a->order < b->order ? -1 : 1;
}

static void print_line(FILE* output, const struct ranked* ranked) {
  fprintf(output, "[%" PRIu64 ",%s", ranked->transfers, ranked->false_sharing ? "true" : "false");
  for (const struct use* use = ranked->line->uses; use; use = use->next) {
    fputc(',', output);
    print_use(output, use, use->bytes);
  }
  fputc(']', output);
}

/* By virtual page: those on which the kernel has stored a return address. */
static GHashTable* find_stack_pages(void) {
  enum { CALL = 0xe8 };
  GHashTable* pages = table_new();
  for (size_t index = 0; index < lines->len; index++) {
    const struct line* line = lines->pdata[index];
    for (const struct use* use = line->uses; use; use = use->next) {
      if (is_kernel_address(use->address) && (uint8_t)use->site->code == CALL)
        table_obtain(pages, use->address / PAGE_SIZE, 1);
    }
  }
  return pages;
}

static bool lies_in(const struct line* line, GHashTable* pages) {
  for (const struct use* use = line->uses; use; use = use->next) {
    if (table_find(pages, use->address / PAGE_SIZE)) return true;
  }
  return false;
}

static void report(FILE* output) {
  GHashTable* stack_pages = find_stack_pages();
  struct ranked* ranking = g_new(struct ranked, lines->len + 1);
  size_t count = 0;
  uint64_t transfers = 0;
  for (size_t index = 0; index < lines->len; index++) {
    const struct line* line = lines->pdata[index];
    if (!is_contended(line) || lies_in(line, stack_pages)) continue;
    ranking[count] = rank(line, index);
    transfers += ranking[count++].transfers;
  }
  qsort(ranking, count, sizeof *ranking, worst_first);

  fprintf(output, ",\"contended\":%zu,\"transfers\":%" PRIu64 ",\"lines\":[", count, transfers);
  const size_t limit = option("lines") ? strtoull(option("lines"), NULL, 10) : count;
  for (size_t printed = 0; printed < count && printed < limit;) {
    const struct ranked* next = &ranking[printed];
    start_item(output, &printed);
    print_line(output, next);
  }
  fputc(']', output);
  report_per_core_bases(output);
  g_free(ranking);
  g_hash_table_unref(stack_pages);
}

const struct mode sharing_mode = {"sharing", instrument, begin, report, NULL};
