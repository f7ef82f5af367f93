#include "kernel/task/pid.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/cred/namespace.hh"
#include "kernel/sched/pacer.hh"
#include "kernel/sync/spinlock.hh"

// Numbers that are handed out one after another fall in different buckets, and each bucket is a
// cache line with its own lock. So another core can release one without meeting the table's own.
class alignas(kCacheLine) PidTable {
 public:
  static PidTable& holding(int number);

  Result<> add_new(PidEntry& entry) {
    unsigned turns = kPidLimit / core_count();
    for (unsigned tries = 0; tries < turns; tries++) {
      if (++last_turn_ == turns) last_turn_ = 1;
      int number = static_cast<int>(last_turn_ * core_count() + this_core());
      Place place = place_of(number);
      Holding holding(place.lock);
      if (number == 1 || find(place.chain, number, [](PidEntry& any) { return &any; })) continue;
      link(entry, number, place);
      history_ = {history_.count + 1, number, cpu::timestamp()};
      return {};
    }
    return Error(EAGAIN);
  }

  // Read without a lock, it may be a moment old.
  PidHistory history() const { return history_; }

  void add(PidEntry& entry, int number) {
    Place place = place_of(number);
    Holding holding(place.lock);
    link(entry, number, place);
  }

  // A reader that stands on the entry can still go on from it.
  void remove(PidEntry& entry) {
    Place place = place_of(entry.number_);
    Holding holding(place.lock);
    std::atomic<PidEntry*>* link = &place.chain;
    while (link->load(relaxed) != &entry) link = &link->load(relaxed)->next_;
    link->store(entry.next_.load(relaxed), release);
  }

  // The first pointer that `select` gives, among the entries for the number.
  auto find(int number, auto select) { return find(place_of(number).chain, number, select); }

  // Keeps no pointer across a visit: it goes through each chain in the order of the numbers.
  void for_each_process(auto visit, auto pause) {
    for (size_t word = 0; word < used_.size(); word++) {
      for (unsigned bit : SetBits(used_[word].load(relaxed))) {
        unsigned index = word * 64 + bit;
        pause();
        if (unmark_if_empty(index)) continue;
        for (const std::atomic<PidEntry*>& chain : buckets_[index].chains) {
          for (int number = 0; Process* process = next_process(chain, number);) visit(*process);
        }
      }
    }
  }

 private:
  static constexpr unsigned kBuckets = 1024, kChains = 4;
  struct alignas(kCacheLine) Bucket {
    bool empty() const {
      return std::ranges::none_of(chains, [](auto& chain) { return chain.load(relaxed); });
    }

    std::array<std::atomic<PidEntry*>, kChains> chains;
    SpinLock lock;
    bool is_marked;  // in `used_`
  };
  struct Place {
    unsigned index;
    SpinLock& lock;
    std::atomic<PidEntry*>& chain;
  };

  Place place_of(unsigned number) {
    unsigned turn = number / core_count(), index = turn % kBuckets;
    return {index, buckets_[index].lock, buckets_[index].chains[turn / kBuckets % kChains]};
  }

  static auto find(const std::atomic<PidEntry*>& chain, int number, auto select)
      -> decltype(select(std::declval<PidEntry&>())) {
    for (PidEntry* entry = chain.load(acquire); entry; entry = entry->next_.load(acquire)) {
      if (entry->number_ != number) continue;
      if (auto found = select(*entry)) return found;
    }
    return nullptr;
  }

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

  void link(PidEntry& entry, int number, Place place) {
    if (!std::exchange(buckets_[place.index].is_marked, true))
      used_[place.index / 64].fetch_or(u64{1} << place.index % 64);
    entry.number_ = number;
    entry.next_.store(place.chain.load(relaxed), relaxed);
    place.chain.store(&entry, release);
  }

  bool unmark_if_empty(unsigned index) {
    Bucket& bucket = buckets_[index];
    if (!bucket.empty()) return false;
    Holding holding(bucket.lock);
    if (!bucket.empty()) return false;
    bucket.is_marked = false;
    used_[index / 64].fetch_and(~(u64{1} << index % 64));
    return true;
  }

  // Only the table's core writes these two.
  unsigned last_turn_ = 0;
  PidHistory history_;
  // The buckets that have had an entry since a walk last found them empty.
  alignas(kCacheLine) std::array<std::atomic<u64>, kBuckets / 64> used_{};
  std::array<Bucket, kBuckets> buckets_{};
};

namespace {
PER_CORE PerCore<PidTable> tables;
}  // namespace

PidTable& PidTable::holding(int number) {
  return tables.on(static_cast<unsigned>(number) % core_count());
}

Result<> PidEntry::claim_new() { return tables->add_new(*this); }

void PidEntry::claim(int number) {
  if (Borrowed<Namespace> home = home_of_id(number)) set_home(*home);
  PidTable::holding(number).add(*this, number);
}

void PidEntry::set_home(Namespace& home) {
  home.ref();
  if (Namespace* former = home_.exchange(&home)) former->unref();
}

void PidEntry::release() {
  task.store(nullptr, relaxed);
  process.store(nullptr, relaxed);
  PidTable::holding(number_).remove(*this);
  if (home_.load(relaxed)) [[unlikely]]
    home_.exchange(nullptr)->unref();
}

// Acquire: pairs with set_home().
Borrowed<Namespace> home_of_id(int id) {
  return PidTable::holding(id).find(id, [](PidEntry& entry) { return entry.home_.load(acquire); });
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
    tables.on(core).for_each_process([&](Process& process) { visit(process, context); }, [] {});
}

void for_each_process_slowly(void (*visit)(Process&, void*), void* context) {
  Pacer pacer(64);
  for (unsigned core = 0; core < core_count(); core++) {
    tables.on(core).for_each_process(
        [&](Process& process) {
          visit(process, context);
          pacer.step();
        },
        [&] { pacer.step(); });
  }
}
