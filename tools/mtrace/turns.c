#include "turns.h"

#include "vcpu.h"

enum { TURN_LENGTH = 1000 }; /* blocks of user code */

static void block_executed(unsigned core, void* site) {
  (void)core, (void)site;
  static unsigned blocks;
  if (++blocks % TURN_LENGTH == 0) yield_vcpu();
}

/* A turn ends only in user code, where the core holds none of the kernel's locks. */
void shorten_turns(struct qemu_plugin_insn* instruction, struct site* site) {
  if (is_kernel_address(site->pc) || !option("turns")) return;
  find_vcpu_services();
  on_execute(instruction, block_executed, site);
}
