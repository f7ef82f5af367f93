// A worker never leaves its core, and only that core queues work for it, so its list needs no lock.
#include "kernel/sched/work.hh"

#include "kernel/mem/slab.hh"
#include "kernel/sched/kernel_thread.hh"
#include "kernel/sched/wait_queue.hh"

class Worker final : public KernelThread, public SlabAllocated<Worker> {
 public:
  void add(Work& work) {
    pending_.push_back(&work);
    queued_.store(queued_.load(relaxed) + 1, relaxed);
    wake(*this);
  }

  // Acquire: pairs with run().
  u64 finished() const { return finished_.load(acquire); }

  void flush() {
    Thread& caller = current_thread();
    auto is_done = [this, target = queued_.load()] { return finished() >= target; };
    if (&caller == this || is_done()) return;
    if (caller.is_user() && caller.mutexes_held == 0)
      return static_cast<void>(progress_.wait(is_done, kForever, Interrupt::kNever));
    constexpr Nanoseconds kPollingInterval = 50 * kMicrosecond;
    while (!is_done() && state.load() != State::kAsleep)
      sleep_until(monotonic_now() + kPollingInterval);
  }

 private:
  void run() override {
    for (;;) {
      while (pending_.empty()) sleep_until();
      Work* work = pending_.pop_front();
      work->is_queued_.exchange(false);  // so that it sees what a queue() that did nothing had done
      work->run();
      finished_.store(finished_.load(relaxed) + 1, release);
      progress_.wake_all();
      yield_point();
    }
  }

  alignas(kCacheLine) List<Work, &Work::work_link_> pending_;
  std::atomic<u64> queued_ = 0, finished_ = 0;
  WaitQueue progress_;
};

PER_CORE static PerCore<Worker*> workers;

[[gnu::noinline]] void Work::queue() {
  if (!is_queued_.exchange(true)) workers.get()->add(*this);
}

void flush_work() {
  note_safe_point();
  for (unsigned core = 0; core < core_count(); core++) workers.on(core)->flush();
}

void flush_own_work() {
  note_safe_point();
  workers.get()->flush();
}

u64 count_finished_work() {
  u64 count = 0;
  for (unsigned core = 0; core < core_count(); core++) count += workers.on(core)->finished();
  return count;
}

void create_workers() {
  for (unsigned core = 0; core < core_count(); core++) {
    Worker* worker = new Worker;
    if (!worker || !worker->prepare("[kworker]", core)) panic("too little memory to boot");
    workers.on(core) = worker;
  }
}
