#include "context.h"

#include "mtrace.h"

enum { DEEPEST = 16 };

static struct stack {
  enum role contexts[DEEPEST];
  unsigned depth;
} stacks[MAX_CORES];

static void enter(unsigned core, void* data) {
  const struct site* site = data;
  struct stack* stack = &stacks[running_core(core)];
  if (site->role == ROLE_SYSCALL || stack->depth == DEEPEST) stack->depth = 0;
  stack->contexts[stack->depth++] = site->role;
}

static void leave(unsigned core, void* data) {
  (void)data;
  struct stack* stack = &stacks[running_core(core)];
  if (stack->depth > 0) stack->depth--;
}

static void leave_all(unsigned core, void* data) {
  (void)data;
  stacks[running_core(core)].depth = 0;
}

void follow_context(struct qemu_plugin_insn* instruction, struct site* site) {
  if (site->role >= ROLE_SYSCALL && site->role <= ROLE_INTERRUPT) {
    on_execute(instruction, enter, site);
  }
  if (site->kind == KIND_IRET || (site->kind == KIND_RETURN && site->role == ROLE_TICK_WORK)) {
    on_execute(instruction, leave, site);
  } else if (site->kind == KIND_SYSRET || site->kind == KIND_HALT) {
    on_execute(instruction, leave_all, site);
  }
}

enum role context_of(unsigned core, const struct site* site) {
  struct stack* stack = &stacks[core];
  if (!is_kernel_address(site->pc)) stack->depth = 0;
  return stack->depth ? stack->contexts[stack->depth - 1] : ROLE_NONE;
}
