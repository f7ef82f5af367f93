#include "kernel/log/unimplemented.hh"

#include <abel/check.h>

#include "kernel/dev/console/console.hh"
#include "kernel/syscall/syscall.hh"

namespace {

PER_CORE PerCore<std::atomic<long>> refusals;

Result<long> count_refusals(Task&) {
  long total = 0;
  for (unsigned core = 0; core < core_count(); core++) total += refusals.on(core).load(relaxed);
  return total;
}

[[maybe_unused]] const bool registered =
    register_syscall(ABEL_SYS_refusals, enter_syscall<count_refusals>, "refusals", "");

}  // namespace

void report_unimplemented(std::atomic<bool>& reported, const char* what) {
  refusals->fetch_add(1, relaxed);
  if (!reported.load(relaxed) && !reported.exchange(true)) log_warning("unimplemented %s", what);
}
