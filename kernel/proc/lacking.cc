#include "kernel/proc/lacking.hh"

#include "kernel/drivers/console.hh"

void report_lack(std::atomic<bool>& reported, const char* what) {
  if (!reported.load(relaxed) && !reported.exchange(true)) log_warning("unimplemented %s", what);
}
