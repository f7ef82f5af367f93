/* Coverage mode: the kernel instructions that ran for the first time since the last window.
 *
 * QEMU translates a block just before it first runs it, so this mode attaches no callback and costs
 * nothing afterwards. Unlike the others, it lets virtual cores run in parallel. */
#include <pthread.h>

#include "mtrace.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `addresses` */
static GArray* addresses;                                /* that are not yet reported */

__attribute__((constructor)) static void make_array(void) { addresses = ARRAY_OF(uint64_t); }

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  (void)instruction;
  if (!is_kernel_address(site->pc) || site->executions++ > 0) return;
  pthread_mutex_lock(&lock);
  g_array_append_val(addresses, site->pc);
  pthread_mutex_unlock(&lock);
}

static void begin(void) {}

static void report(FILE* output) {
  fputs(",\"reached\":[", output);
  pthread_mutex_lock(&lock);
  for (size_t index = 0, printed = 0; index < addresses->len; index++) {
    start_item(output, &printed);
    fprintf(output, "%" PRIu64, g_array_index(addresses, uint64_t, index));
  }
  g_array_set_size(addresses, 0);
  pthread_mutex_unlock(&lock);
  fputc(']', output);
}

const struct mode coverage_mode = {"coverage", instrument, begin, report, NULL};
