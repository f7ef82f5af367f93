#include "kernel/task/pid.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/sched/pacer.hh"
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
      history_ = {history_.count + 1, number, cpu::timestamp()};
      return {};
    }
    return Error(EAGAIN);
  }

  // Read without the lock, it may be a moment old.
  PidHistory history() const { return history_; }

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
    note_change(entry.number_, -1);
  }

  // The first pointer that `select` gives, among the entries for the number.
  auto find(int number, auto select) -> decltype(select(std::declval<PidEntry&>())) {
    for (PidEntry* entry = chain(number).load(acquire); entry; entry = entry->next_.load(acquire)) {
      if (entry->number_ != number) continue;
      if (auto found = select(*entry)) return found;
    }
    return nullptr;
  }

  // Keeps no pointer across a visit: it goes through each chain in the order of the numbers.
  void for_each_process(auto visit) {
    if (count_.load(relaxed) == 0) return;
    for (size_t word = 0; word < in_use_.size(); word++) {
      for (unsigned bit : SetBits(in_use_[word].load(relaxed))) {
        for (int number = 0; Process* process = next_process(chains_[word * 64 + bit], number);)
          visit(*process);
      }
    }
  }

 private:
  static constexpr unsigned kChains = 4096;

  static unsigned index_of(unsigned number) { return number / core_count() % kChains; }
  std::atomic<PidEntry*>& chain(int number) { return chains_[index_of(number)]; }

  // The chain's process with the least number above this one, which it updates.
  // Acquire: pairs with link(), and with the publishing of the process.
  static Process* next_process(const std::atomic<PidEntry*>& chain, int& number) {
    Process* found = nullptr;
    int above = number;
    for (PidEntry* entry = chain.load(acquire); entry; entry = entry->next_.load(acquire)) {
      if (entry->number_ <= above || (found && entry->number_ >= number)) continue;
      if (Process* process = entry->process.load(acquire)) found = process, number = entry->number_;
    }
    return found;
  }

  void link(PidEntry& entry, int number) {
    entry.number_ = number;
    entry.next_.store(chain(number).load(relaxed), relaxed);
    chain(number).store(&entry, release);
    note_change(number, 1);
  }

  void note_change(int number, int entries) {
    count_.store(count_.load(relaxed) + entries, relaxed);
    unsigned index = index_of(number);
    u64 bit = u64{1} << index % 64, others = in_use_[index / 64].load(relaxed) & ~bit;
    in_use_[index / 64].store(chains_[index].load(relaxed) ? others | bit : others, relaxed);
  }

  SpinLock lock_;
  unsigned last_turn_ = 0;
  PidHistory history_;
  std::atomic<unsigned> count_ = 0;
  std::array<std::atomic<u64>, kChains / 64> in_use_{};  // a bit for each chain with entries
  std::array<std::atomic<PidEntry*>, kChains> chains_{};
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

PidHistory pid_history() {
  PidHistory all = {.count = 1, .newest = 1};  // init chose its own
  for (unsigned core = 0; core < core_count(); core++) {
    PidHistory theirs = tables.on(core).history();
    all.count += theirs.count;
    if (theirs.newest_at > all.newest_at) all = {all.count, theirs.newest, theirs.newest_at};
  }
  return all;
}

void for_each_process(void (*visit)(Process&, void*), void* context) {
  for (unsigned core = 0; core < core_count(); core++)
    tables.on(core).for_each_process([&](Process& process) { visit(process, context); });
}

void for_each_process_slowly(void (*visit)(Process&, void*), void* context) {
  Pacer pacer(32);
  for (unsigned core = 0; core < core_count(); core++) {
    tables.on(core).for_each_process([&](Process& process) {
      visit(process, context);
      pacer.step();
    });
  }
}
