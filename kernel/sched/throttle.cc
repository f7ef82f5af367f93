#include "kernel/sched/throttle.hh"

#include "kernel/arch/cpu/core.hh"

namespace throttle {
namespace {

struct Account {
  Nanoseconds period_start, used;
};
PER_CORE PerCore<Account> account;

bool is_in_period(Nanoseconds now) {
  return now - account->period_start < settings.period.load(relaxed) * kMicrosecond;
}

}  // namespace

Settings settings;

// A tick that comes late must not use up the ordinary threads' part of the period, so that part
// begins only when the runtime is found to be spent.
void charge(Nanoseconds elapsed, Nanoseconds now) {
  Account& own = *account;
  Nanoseconds runtime = settings.runtime.load(relaxed) * kMicrosecond;
  bool was_spent = own.used >= runtime;
  if (!is_in_period(was_spent ? now : now - elapsed)) own = {now - elapsed, 0}, was_spent = false;
  own.used += elapsed;
  if (!was_spent && own.used >= runtime && runtime >= 0) own.period_start += own.used - runtime;
}

bool applies(Nanoseconds now) {
  Nanoseconds runtime = settings.runtime.load(relaxed) * kMicrosecond;
  return runtime >= 0 && account->used >= runtime && is_in_period(now);
}

}  // namespace throttle
