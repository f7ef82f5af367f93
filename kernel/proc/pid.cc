#include "kernel/proc/pid.hh"

#include "kernel/sync/spinlock.hh"

class alignas(kCacheLine) PidTable {
 public:
  static PidTable& holding(int number);

  Result<> add_new(PidEntry& entry) {
    Holding holding(lock_);
    unsigned turns = kPidLimit / core_count();
    for (unsigned tries = 0; tries < turns; tries++) {
      if (++last_turn_ == turns) last_turn_ = 1;
      int number = static_cast<int>(last_turn_ * core_count() + this_core());
      if (number == 1 || find(number, [](PidEntry& any) { return &any; })) continue;
      link(entry, number);
      return {};
    }
    return Error(EAGAIN);
  }

  void add(PidEntry& entry, int number) {
    Holding holding(lock_);
    link(entry, number);
  }

  // A reader that stands on the entry can still go on from it.
  void remove(PidEntry& entry) {
    Holding holding(lock_);
    std::atomic<PidEntry*>* place = &chain(entry.number_);
    while (place->load(relaxed) != &entry) place = &place->load(relaxed)->next_;
    place->store(entry.next_.load(relaxed), release);
    count_.store(count_.load(relaxed) - 1, relaxed);
  }

  // The first pointer that `select` gives, among the entries for the number.
  auto find(int number, auto select) -> decltype(select(std::declval<PidEntry&>())) {
    for (PidEntry* entry = chain(number).load(acquire); entry; entry = entry->next_.load(acquire)) {
      if (entry->number_ != number) continue;
      if (auto found = select(*entry)) return found;
    }
    return nullptr;
  }

  void for_each(auto visit) {
    if (count_.load(relaxed) == 0) return;
    for (std::atomic<PidEntry*>& first : chains_) {
      for (PidEntry* entry = first.load(acquire); entry; entry = entry->next_.load(acquire))
        visit(*entry);
    }
  }

 private:
  std::atomic<PidEntry*>& chain(unsigned number) {
    return chains_[number / core_count() % chains_.size()];
  }

  void link(PidEntry& entry, int number) {
    entry.number_ = number;
    entry.next_.store(chain(number).load(relaxed), relaxed);
    chain(number).store(&entry, release);
    count_.store(count_.load(relaxed) + 1, relaxed);
  }

  SpinLock lock_;
  unsigned last_turn_ = 0;
  std::atomic<unsigned> count_ = 0;
  std::array<std::atomic<PidEntry*>, 256> chains_{};
};

namespace {
PER_CORE PerCore<PidTable> tables;
}  // namespace

PidTable& PidTable::holding(int number) {
  return tables.on(static_cast<unsigned>(number) % core_count());
}

Result<> PidEntry::claim_new() { return tables->add_new(*this); }
void PidEntry::claim(int number) { PidTable::holding(number).add(*this, number); }

void PidEntry::release() {
  task.store(nullptr, relaxed);
  process.store(nullptr, relaxed);
  PidTable::holding(number_).remove(*this);
}

Borrowed<Task> find_task(int tid) {
  return PidTable::holding(tid).find(tid, [](PidEntry& entry) { return entry.task.load(acquire); });
}

Borrowed<Process> find_process(int pid) {
  return PidTable::holding(pid).find(pid,
                                     [](PidEntry& entry) { return entry.process.load(acquire); });
}

void for_each_process(void (*visit)(Process&, void*), void* context) {
  for (unsigned core = 0; core < core_count(); core++) {
    tables.on(core).for_each([&](PidEntry& entry) {
      if (Process* process = entry.process.load(acquire)) visit(*process, context);
    });
  }
}
