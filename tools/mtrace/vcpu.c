#include "vcpu.h"

#include <dlfcn.h>
#include <stdbool.h>

#include "support.h"

__attribute__((weak)) void cpu_exit(void* cpu);
__attribute__((weak)) int cpu_memory_rw_debug(void* cpu, uint64_t address, void* buffer,
                                              size_t size, bool write);

static void* const* running; /* this thread's current_cpu */

void find_vcpu_services(void) {
  if (running) return;
  running = (void* const*)dlsym(RTLD_DEFAULT, "current_cpu");
  if (!running || !cpu_exit || !cpu_memory_rw_debug) {
    fail("cannot make cores take turns in this QEMU: use one built with --enable-modules");
  }
}

void yield_vcpu(void) { cpu_exit(*running); }

uint64_t read_guest(uint64_t address, unsigned size) {
  uint64_t value = 0;
  cpu_memory_rw_debug(*running, address, &value, MIN(size, sizeof value), false);
  return value;
}
