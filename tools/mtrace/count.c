/* Count mode: the instructions of each window, on all cores together.
 *
 * With the option profile=on it also lists how often each kernel instruction ran. For the option
 * hidden=on, see hidden.h. */
#include "hidden.h"
#include "mtrace.h"

static const struct site* previous[MAX_CORES];

static void executed(unsigned core, void* data) {
  if (!window_open) return;
  core = running_core(core);
  struct site* site = data;
  site->executions += is_work(site, previous[core]);
  previous[core] = site;
}

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  if (is_work(site, NULL)) on_execute(instruction, executed, site);
  if (option("hidden")) instrument_hidden(instruction, site);
}

static void begin(void) {
  for (size_t index = 0; index < sites->len; index++) {
    struct site* site = sites->pdata[index];
    site->executions = 0;
  }
  begin_hidden();
}

static void report_profile(FILE* output) {
  size_t printed = 0;
  for (size_t index = 0; index < sites->len; index++) {
    const struct site* site = sites->pdata[index];
    if (!site->executions || !is_kernel_address(site->pc)) continue;
    start_item(output, &printed);
    fprintf(output, "[%" PRIu64 ",%" PRIu64 ",%s]", site->pc, site->executions,
            site->kind == KIND_LOCKED ? "true" : "false");
  }
}

static void report(FILE* output) {
  uint64_t user = 0;
  uint64_t kernel = 0;
  uint64_t locked = 0;
  for (size_t index = 0; index < sites->len; index++) {
    const struct site* site = sites->pdata[index];
    *(is_kernel_address(site->pc) ? &kernel : &user) += site->executions;
    if (site->kind == KIND_LOCKED) locked += site->executions;
  }
  fprintf(output, ",\"user\":%" PRIu64 ",\"kernel\":%" PRIu64 ",\"locked\":%" PRIu64 ",\"sites\":[",
          user, kernel, locked);
  if (option("profile")) report_profile(output);
  fputc(']', output);
  if (option("hidden")) report_hidden(output);
}

const struct mode count_mode = {"count", instrument, begin, report, mark_hidden};
