#include "kernel/log/unimplemented.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/log/log.hh"

namespace {

PER_CORE PerCore<std::atomic<long>> refusals;

}  // namespace

void report_unimplemented(std::atomic<bool>& reported, const char* what) {
  refusals->fetch_add(1, relaxed);
  if (!reported.load(relaxed) && !reported.exchange(true)) log_warning("unimplemented %s", what);
}

long count_unimplemented() {
  long total = 0;
  for (unsigned core = 0; core < core_count(); core++) total += refusals.on(core).load(relaxed);
  return total;
}
