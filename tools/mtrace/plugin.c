/* The plugin's entry point: its arguments, and when it starts to instrument.
 *
 *   -plugin mtrace.so,mode=MODE,output=FILE[,roles=FILE][,OPTION=VALUE...]
 *
 * Booting runs at full speed. At the guest's first system call the plugin has QEMU drop its
 * translations, and only then does the mode instrument code. With the option start=command it
 * waits longer, for the marker that begins a command. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "mtrace.h"
#include "naming.h"
#include "turns.h"
#include "window.h"

#define EXPORT __attribute__((visibility("default")))

enum { VERSION_WITH_DATA = 7 }; /* see qemu.h */

EXPORT int qemu_plugin_version;

static const struct mode* const modes[] = {&count_mode, &conflict_mode, &sharing_mode, &record_mode,
                                           &coverage_mode};

static uint64_t plugin_id;
static char** arguments;
static const struct mode* mode;
static bool booted;

const char* option(const char* name) {
  const size_t length = strlen(name);
  for (char** argument = arguments; *argument; argument++) {
    if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=') {
      return *argument + length + 1;
    }
  }
  return NULL;
}

static void register_callbacks(void);

static void start_instrumenting(unsigned core, void* data) {
  (void)core, (void)data;
  if (booted) return;
  booted = true;
  qemu_plugin_reset(plugin_id, register_callbacks, NULL);
}

static bool ends_booting(const struct site* site) {
  if (site->kind == KIND_SYSCALL) return !option("start");
  return site->kind == KIND_MARKER && site->operand == ABEL_MARK_COMMAND_BEGIN;
}

static void translate(void* first, void* second) {
  static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER; /* for coverage mode */
  struct qemu_plugin_tb* block = qemu_plugin_version >= VERSION_WITH_DATA ? first : second;
  pthread_mutex_lock(&sites_lock);
  find_running_core();
  for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); index++) {
    struct qemu_plugin_insn* instruction = qemu_plugin_tb_get_insn(block, index);
    struct site* site = site_of(instruction);
    if (site->kind == KIND_MARKER) on_execute(instruction, marker_executed, site);
    if (index == 0) shorten_turns(instruction, site);
    follow_labels(instruction, site);
    if (booted) {
      mode->instrument(instruction, site);
    } else if (ends_booting(site)) {
      on_execute(instruction, start_instrumenting, site);
    }
  }
  pthread_mutex_unlock(&sites_lock);
}

static void register_callbacks(void) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, translate, NULL);
  qemu_plugin_register_atexit_cb(plugin_id, abandon_window, NULL);
}

static const struct mode* find_mode(const char* name) {
  for (size_t index = 0; index < sizeof modes / sizeof modes[0]; index++) {
    if (strcmp(name, modes[index]->name) == 0) return modes[index];
  }
  fail("unknown mode '%s'", name);
}

static bool is_at_least(int major, int minor) {
  if (!qmp_query_version) return false;
  const struct qemu_release* release = qmp_query_version(NULL);
  const int64_t actual = release->number->major;
  return actual > major || (actual == major && release->number->minor >= minor);
}

/* QEMU 7.2 accepts interface versions up to 1, QEMU 9.0 from 2, and QEMU 11.1 from 7. It reads the
 * version after the constructor has run, so one binary serves them all. */
__attribute__((constructor)) static void choose_version(void) {
  qemu_plugin_version = qemu_plugin_scoreboard_new ? 2 : 1;
  if (is_at_least(11, 1)) qemu_plugin_version = VERSION_WITH_DATA;
}

EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info* info, int count,
                               char** values) {
  if (info->max_vcpus > MAX_CORES) fail("cannot trace more than %d cores", MAX_CORES);
  plugin_id = id;
  arguments = g_new0(char*, count + 1);
  for (int index = 0; index < count; index++) arguments[index] = g_strdup(values[index]);

  if (!option("mode") || !option("output")) fail("the arguments mode= and output= are required");
  mode = find_mode(option("mode"));
  FILE* output = fopen(option("output"), "w");
  if (!output) fail("cannot write %s: %s", option("output"), strerror(errno));
  report_windows_to(output, mode);
  if (option("roles")) load_roles(option("roles"));
  register_callbacks();
  return 0;
}
