#include "kernel/cred/caller.hh"

#include "kernel/mem/page.hh"

bool serving_root() {
  const Thread* thread = running_thread.get();
  return !thread || !thread->is_user() || current_caller().credentials().can(CAP_SYS_RESOURCE);
}

static const Hook open_reserve(root_reserve_hooks, serving_root);
