#include "kernel/sched/thread.hh"

#include "kernel/sched/completion.hh"
#include "vm/page_table/page_table.hh"

extern "C" {
PER_CORE PerCore<Thread*> running_thread;
}

Thread::Thread(Kind kind) : kind(kind) {}
Thread::~Thread() = default;

void Thread::load_address_space() { PageTable::load_none(); }

// Acquire: the two loads keep the reading of the time between them. They pair with no release.
Nanoseconds Thread::cpu_time() const {
  for (;;) {
    Nanoseconds clock = run_clock.load(acquire);
    if (clock >= 0) return clock;
    Nanoseconds time = clock + monotonic_now() + 1;
    if (run_clock.load(acquire) == clock) return std::max<Nanoseconds>(time, 0);
  }
}
