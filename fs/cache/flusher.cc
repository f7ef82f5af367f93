#include "fs/cache/flusher.hh"

#include "fs/cache/cached_file.hh"
#include "kernel/mem/shrinker.hh"
#include "kernel/sched/kernel_thread.hh"

namespace {

std::atomic<u64> steps_of_hooks = 0;

u64 progress() { return CachedFile::progress() + steps_of_hooks.load(relaxed); }

class Flusher final : public KernelThread, public SlabAllocated<Flusher> {
 public:
  void rouse() {
    if (is_idle_.load()) wake(*this);
  }

  // Eviction takes files' mutexes and visits address spaces, whose users may be waiting for the
  // caller. So this thread does it, and the caller gives up if it stops getting anywhere. One
  // that holds no mutex is seldom the cause of that, and so sits out a slow commit.
  void await_eviction() {
    const Nanoseconds patience = (current_thread().mutexes_held > 0 ? 2 : 30) * kSecond;
    if (&current_thread() == this) return;
    u64 ticket = ++evictions_asked_;
    wake(*this);
    auto is_done = [&] { return evictions_done_.load() >= ticket; };
    for (u64 seen = -1; !is_done() && std::exchange(seen, progress()) != seen;)
      static_cast<void>(evicted_.wait(is_done, monotonic_now() + patience, Interrupt::kNever));
  }

 private:
  static constexpr Nanoseconds kPeriod = kSecond;

  void run() override {
    for (Nanoseconds due = kForever;;) {
      if (due == kForever) due = plan_next_round();
      if (u64 asked = evictions_asked_.load(); asked != evictions_done_.load()) {
        evict(asked);
      } else if (monotonic_now() >= due) {
        CachedFile::tend_all();
        due = kForever;
      } else {
        sleep_until(due);
      }
    }
  }

  // Either it finds a file, or that file's rouse() finds it idle.
  Nanoseconds plan_next_round() {
    is_idle_.store(true);
    if (!CachedFile::any_needs_tending()) return kForever;
    is_idle_.store(false);
    return monotonic_now() + kPeriod;
  }

  void evict(u64 asked) {
    CachedFile::evict_all();
    eviction_hooks.call();
    evictions_done_.store(asked);
    evicted_.wake_all();
  }

  alignas(kCacheLine) std::atomic<bool> is_idle_ = true;
  std::atomic<u64> evictions_asked_ = 0, evictions_done_ = 0;
  WaitQueue evicted_;
};

std::atomic<Flusher*> flusher = nullptr;

const Hook evict_when_short(shrinkers, [] {
  if (Flusher* thread = flusher.load()) thread->await_eviction();
});

const Hook write_back_at_sync(sync_hooks, [] {
  if (flusher.load()) static_cast<void>(CachedFile::write_back_all(nullptr));
});

}  // namespace

Result<> start_flusher() {
  if (flusher.load()) return {};
  Flusher* thread = TRY(or_no_memory(new Flusher));
  if (Result<> prepared = thread->prepare("[flusher]"); !prepared) return delete thread, prepared;
  flusher.store(thread);
  return {};
}

void rouse_flusher() { flusher.load()->rouse(); }

void note_eviction_progress() { steps_of_hooks.store(steps_of_hooks.load(relaxed) + 1, relaxed); }
