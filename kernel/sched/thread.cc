#include "kernel/sched/thread.hh"

#include "kernel/sched/completion.hh"
#include "vm/page_table/page_table.hh"

extern "C" {
PER_CORE PerCore<Thread*> running_thread;
}

Thread::Thread(Kind kind) : kind(kind) {}
Thread::~Thread() = default;

void Thread::load_address_space() { PageTable::load_none(); }
