#include "core.h"

#include <dlfcn.h>

#include "qemu.h"
#include "support.h"

bool core_numbers_are_stale;

static void* const* running; /* this thread's current_cpu */

void find_running_core(void) {
  if (running || !qemu_plugin_register_vcpu_tb_exec_cond_cb) return;
  running = (void* const*)dlsym(RTLD_DEFAULT, "current_cpu");
  if (!running || !qemu_get_cpu) {
    fail("cannot tell cores apart in this QEMU: use one built with --enable-modules, or QEMU 7.2");
  }
  core_numbers_are_stale = true;
}

unsigned look_up_running_core(void) {
  static const void* last;
  static int number;
  if (*running != last) {
    last = *running;
    for (number = 0; qemu_get_cpu(number) != last;) number++;
  }
  return number;
}
