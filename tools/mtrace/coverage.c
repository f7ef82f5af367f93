/* Coverage mode: the kernel instructions that ran for the first time since the last window.
 *
 * QEMU translates a block just before it first runs it, so this mode attaches no callback and costs
 * nothing afterwards. Unlike the others, it lets virtual cores run in parallel. */
#include <pthread.h>

#include "mtrace.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static uint64_t* addresses;
static size_t count;

static size_t reported;

static void instrument(struct qemu_plugin_insn* instruction, struct site* site) {
  (void)instruction;
  if (!is_kernel_address(site->pc) || site->executions++ > 0) return;
  pthread_mutex_lock(&lock);
  addresses = make_room(addresses, count, sizeof *addresses);
  addresses[count++] = site->pc;
  pthread_mutex_unlock(&lock);
}

static void begin(void) {}

static void report(FILE* output) {
  fputs(",\"reached\":[", output);
  pthread_mutex_lock(&lock);
  for (size_t printed = 0; reported < count; reported++) {
    start_item(output, &printed);
    fprintf(output, "%" PRIu64, addresses[reported]);
  }
  pthread_mutex_unlock(&lock);
  fputc(']', output);
}

const struct mode coverage_mode = {"coverage", instrument, begin, report, NULL};
