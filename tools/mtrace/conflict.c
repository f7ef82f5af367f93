/* Conflict mode: do the calls of one window, on different cores, write what another uses?
 *
 * A call is what a core does between CALL_BEGIN and CALL_END. Handlers that run on other cores in
 * the meantime belong to it too. Timer interrupts, and the work that they defer, never do. */
#include <string.h>

#include "context.h"
#include "lines.h"
#include "mtrace.h"
#include "naming.h"

struct rules {
  const char* name;
  bool (*covers)(const struct use* use);
  bool needs_overlap;
};

static bool calling[MAX_CORES];
static unsigned open_calls;
static unsigned finished_calls;

static void accessed(unsigned core, uint32_t info, uint64_t address, void* data) {
  if (!open_calls) return;
  core = running_core(core);
  const enum role context = context_of(core, data);
  const bool is_handler = context == ROLE_SHOOTDOWN || context == ROLE_INTERRUPT;
  if (is_handler || (calling[core] && context != ROLE_TIMER)) {
    note_access(core, info, address, data, context);
  }
}

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  follow_context(instruction, site);
  on_memory(instruction, accessed, site);
}

static void mark(unsigned core, enum abel_marker marker) {
  if (marker == ABEL_MARK_CALL_BEGIN && !calling[core]) {
    calling[core] = true;
    open_calls++;
  } else if (marker == ABEL_MARK_CALL_END && calling[core]) {
    calling[core] = false;
    open_calls--;
    finished_calls++;
  }
}

static void begin(void) {
  memset(calling, 0, sizeof calling);
  open_calls = finished_calls = 0;
  forget_lines();
}

static bool is_kernel_data_in_syscall(const struct use* use) {
  return use->context == ROLE_SYSCALL && is_kernel_address(use->address) &&
         use->site->role != ROLE_COPY;
}

static bool is_anything(const struct use* use) {
  (void)use;
  return true;
}

/* Finds the earliest pair of uses that conflict, but prefers one whose bytes overlap. */
static bool find_conflict(const struct line* line, const struct rules* rules,
                          const struct use* pair[2]) {
  bool found = false;
  for (const struct use* first = line->uses; first; first = first->next) {
    if (!rules->covers(first)) continue;
    for (const struct use* second = first->next; second; second = second->next) {
      if (first->core == second->core || !(first->write || second->write)) continue;
      if (!rules->covers(second)) continue;
      const bool overlap = first->bytes & second->bytes;
      if (!overlap && (found || rules->needs_overlap)) continue;
      pair[0] = first;
      pair[1] = second;
      if (overlap) return true;
      found = true;
    }
  }
  return found;
}

static void report_conflicts(FILE* output, const struct rules* rules) {
  fprintf(output, ",\"%s\":[", rules->name);
  size_t printed = 0;
  for (size_t index = 0; index < lines->len; index++) {
    const struct line* line = lines->pdata[index];
    const struct use* pair[2];
    if (!is_contended(line) || !find_conflict(line, rules, pair)) continue;
    const uint64_t overlap = pair[0]->bytes & pair[1]->bytes;
    start_item(output, &printed);
    fprintf(output, "[%s", overlap ? "false" : "true");
    for (int side = 0; side < 2; side++) {
      fputc(',', output);
      print_use(output, pair[side], overlap ? overlap : pair[side]->bytes);
    }
    fputc(']', output);
  }
  fputc(']', output);
}

static void report(FILE* output) {
  fprintf(output, ",\"calls\":%u", finished_calls);
  report_conflicts(output, &(struct rules){"paper", is_kernel_data_in_syscall, true});
  report_conflicts(output, &(struct rules){"strict", is_anything, false});
  report_per_core_bases(output);
  open_calls = 0;
}

const struct mode conflict_mode = {"conflict", instrument, begin, report, mark};
