#include "fs/vfs/inode_counters.hh"

#include "kernel/sched/scheduler.hh"
#include "kernel/sched/tick.hh"
#include "kernel/sync/wait_statistics.hh"

namespace {

// One core's records for one inode.
struct Slot {
  // Set while either record is in use. It spares a reader of both groups half its polling.
  alignas(kCacheLine) std::atomic<InodeCounters*> owner;
  InodeCounters::PerGroup<InodeCounters::Record> records;
};

// How often this core has polled for an inode in one epoch. The pointer is only compared.
struct Polls {
  const InodeCounters* counters;
  u32 epoch, count;
};

struct Table {
  std::array<Slot, InodeCounters::kSlots> slots;
  std::array<u64, InodeCounters::kSlots / 64> in_use;
  std::array<Polls, InodeCounters::kSlots> polls;
};
PER_CORE PerCore<Table> tables;

constexpr unsigned kPollsBeforeWatch = 16, kWatchEpochs = 32;

void raise_to(std::atomic<Timestamp>& time, Timestamp value) {
  Timestamp seen = time.load(relaxed);
  while (seen < value && !time.compare_exchange_weak(seen, value)) {
  }
}

void add_to(std::atomic<u64>& mask, u64 bits) {
  if (bits & ~mask.load(relaxed)) mask.fetch_or(bits);
}

// Compares a core's copy of a word, given core 0's copy and the core's offset. GCC would load an
// atomic first, and polling would take a third longer.
bool copy_is(const std::atomic<InodeCounters*>& word, u64 offset, const InodeCounters* value) {
  bool equal = false;
  asm volatile("cmp %1, (%2, %3)"
               : "=@ccz"(equal)
               : "r"(value), "r"(&word), "r"(offset)
               : "memory");
  return equal;
}

const Hook flush_stale(pass_hooks, [] { InodeCounters::flush(InodeCounters::Flush::kStale); });
const Hook flush_all(tick_stop_hooks, [] { InodeCounters::flush(InodeCounters::Flush::kAll); });

}  // namespace

// Makes writers wait, so that a reader can finish.
class InodeCounters::Freeze : Pinned {
 public:
  Freeze(InodeCounters& counters, Group group)
      : locked_(counters.home_[group].lock), frozen_(counters.frozen_[group]) {
    frozen_.store(true);
  }
  ~Freeze() { frozen_.store(false, release); }

 private:
  Holding<SpinLock> locked_;
  std::atomic<bool>& frozen_;
};

struct InodeCounters::Pass {
  std::array<Timestamp, 2> stamps{};
  u64 sum = 0;  // of the words
  u64 home_word = 0;
  bool others_have_counted = false;
};

InodeCounters::InodeCounters(u64 serial, u32 links, Timestamp now)
    : set_times_{now, now}, home_core_(this_core()), slot_(serial % kSlots) {
  home_[kLinks].word.store(links * kOne, relaxed);
  home_[kLinks].stamps[kChanged].store(now, relaxed);
}

InodeCounters::Record& InodeCounters::remote_record(Group group) {
  if (group == kLinks && shares_links_.load(relaxed)) return home_[group];
  Record& record = tables->slots[slot_].records[group];
  if (record.owner.load(relaxed) != this) [[unlikely]]
    claim_slot(group);
  record.is_fresh = true;
  return record;
}

[[gnu::noinline]] void InodeCounters::claim_slot(Group group) {
  Table& table = *tables;
  Slot& slot = table.slots[slot_];
  if (InodeCounters* previous = slot.owner.load(relaxed); previous != this) {
    if (previous) fold_slot(slot_, Flush::kAll);
    table.in_use[slot_ / 64] |= u64{1} << slot_ % 64;
    slot.owner.store(this, relaxed);
  }
  // A fence: either watch() finds this record, or this core sees the watch.
  slot.records[group].owner.store(this);
  if (watches_[group].is_on(epoch::now())) {
    add_to(watches_[group].remote_cores, CoreMask{1} << this_core() % 64);
  }
}

// A reader that finds the record gone, or reused, finds the home record's word changed. Returns
// whether the slot is now free.
bool InodeCounters::fold_slot(unsigned index, Flush which) {
  Slot& slot = tables->slots[index];
  bool is_free = true;
  for (Group group : {kLinks, kContents}) {
    Record& record = slot.records[group];
    InodeCounters* owner = record.owner.load(relaxed);
    if (!owner) continue;
    if (std::exchange(record.is_fresh, false) && which == Flush::kStale) {
      is_free = false;
      continue;
    }
    Record& home = owner->home_[group];
    Holding locked(home.lock);
    home.word.fetch_add(record.word.load(relaxed) + kOneChange);
    for (Stamp stamp : {kChanged, kAccessed}) {
      raise_to(home.stamps[stamp], record.stamps[stamp].load(relaxed));
      record.stamps[stamp].store(0, release);
    }
    record.word.store(0, release);
    record.owner.store(nullptr, release);  // pairs with poll() and for_each_record()
  }
  if (is_free) slot.owner.store(nullptr, release);
  return is_free;
}

void InodeCounters::flush(Flush which) {
  for (unsigned first = 0; u64 & in_use : tables->in_use) {
    for (unsigned bit : SetBits(in_use)) {
      if (fold_slot(first + bit, which)) in_use &= ~(u64{1} << bit);
    }
    first += 64;
  }
}

InodeCounters::Record& InodeCounters::change(Group group, u64 difference) {
  Record& own = record(group);
  spin_while([&] { return frozen_[group].load(relaxed); });
  own.word.fetch_add(difference);
  return own;
}

[[gnu::noinline]] Result<InodeCounters::Record*> InodeCounters::begin_another_link() {
  Record& own = record(kLinks);
  Freeze freeze(*this, kLinks);
  own.word.fetch_add(kNewLink);
  if (gather_frozen(kLinks, kOnePending).count > 1) return &own;
  return Error(settle(own, Error(ENOENT)).error());
}

// Idle cores have flushed, so only groups of cores with a member of the quorum are asked.
InodeCounters::CoreMask InodeCounters::poll(Groups wanted) const {
  constexpr unsigned kAtOnce = 16;
  Slot& slot = tables.on(0).slots[slot_];
  const std::atomic<InodeCounters*>& owner = !wanted[kLinks]      ? slot.records[kContents].owner
                                             : !wanted[kContents] ? slot.records[kLinks].owner
                                                                  : slot.owner;
  auto any_has_record = [&](const u64* offsets) {
#pragma GCC unroll 16
    for (unsigned i = 0; i < kAtOnce; i++) {
      if (copy_is(owner, offsets[i], this)) return true;
    }
    return false;
  };
  CoreMask found = 0;
  for (unsigned base = 0; base < core_count(); base += 64) {
    const u64* offsets = &core_offsets[base];
    CoreMask group = (1 << kAtOnce) - 1;
    for (u64 left = epoch::quorum_members(base / 64); left;
         left &= ~group, group <<= kAtOnce, offsets += kAtOnce) {
      if (!(left & group) || !any_has_record(offsets)) [[likely]]
        continue;
      for (unsigned bit : SetBits(left & group)) {
        if (copy_is(owner, core_offsets[base + bit], this)) found |= CoreMask{1} << bit;
      }
    }
  }
  return found;
}

[[gnu::noinline, gnu::flatten]] auto InodeCounters::poll_and_perhaps_watch(Groups wanted)
    -> PerGroup<CoreMask> {
  Polls& polls = tables->polls[slot_];
  u32 now = epoch::now();
  if (polls.counters != this || polls.epoch != now) polls = {this, now, 0};
  if (++polls.count >= kPollsBeforeWatch) {
    for (Group group : {kLinks, kContents}) {
      if (wanted[group]) watch(group);
    }
  }
  CoreMask found = poll(wanted);
  return {found, found};
}

[[gnu::noinline]] void InodeCounters::watch(Group group) {
  Watch& watch = watches_[group];
  auto end = static_cast<i64>(epoch::now() + kWatchEpochs);
  watch.end.store(-end);  // a fence, which pairs with claim_slot()
  add_to(watch.remote_cores, poll(only(group)));
  watch.end.store(end, release);
}

void InodeCounters::for_each_record(Group group, CoreMask remote_cores, auto visit) const {
  for (unsigned first : SetBits(remote_cores)) {
    for (unsigned core = first; core < core_count(); core += 64) {
      Record& record = tables.on(core).slots[slot_].records[group];
      if (record.owner.load(acquire) == this) visit(core, record);
    }
  }
}

InodeCounters::Pass InodeCounters::collect(Group group, CoreMask remote_cores) const {
  Pass pass;
  auto add = [&](const Record& record) {
    for (Stamp stamp : {kChanged, kAccessed}) {
      pass.stamps[stamp] = std::max(pass.stamps[stamp], record.stamps[stamp].load(acquire));
    }
    u64 word = record.word.load(acquire);
    pass.sum += word;
    return word;
  };
  for_each_record(group, remote_cores, [&](unsigned core, const Record& record) {
    if (add(record) && core != this_core()) pass.others_have_counted = true;
  });
  pass.home_word = add(home_[group]);  // last, because every fold changes it
  return pass;
}

// Every change of a count and every fold raises a tally, so two equal readings of the words saw
// them standing still. One pass is enough if only the home record's word could have moved.
auto InodeCounters::try_gather(Group group, u64 before, CoreMask remote_cores, u64 own_pending)
    -> std::optional<Totals> {
  Pass pass = collect(group, remote_cores);
  if (pass.home_word != before || pending_in(pass.sum) != own_pending) return std::nullopt;
  if (pass.others_have_counted &&
      collect(group, find_remote_cores(only(group))[group]).sum != pass.sum) {
    return std::nullopt;
  }
  return Totals{count_in(pass.sum), pass.stamps};
}

[[gnu::noinline, gnu::flatten]] InodeCounters::Totals InodeCounters::gather(Group group, u64 before,
                                                                            CoreMask remote_cores) {
  constexpr int kPoliteTries = 3;
  for (int i = 0; i < kPoliteTries; i++) {
    if (!home_[group].lock.held()) {
      if (std::optional<Totals> totals = try_gather(group, before, remote_cores, 0)) return *totals;
    }
    before = home_[group].word.load(acquire);
    remote_cores = find_remote_cores(only(group))[group];
  }
  Freeze freeze(*this, group);
  return gather_frozen(group, 0);
}

[[gnu::noinline]] InodeCounters::Totals InodeCounters::gather_frozen(Group group, u64 own_pending) {
  for (;; relax()) {
    u64 before = home_[group].word.load(acquire);
    CoreMask remote_cores = find_remote_cores(only(group))[group];
    if (auto totals = try_gather(group, before, remote_cores, own_pending)) return *totals;
  }
}

void InodeCounters::set_time(Stamp stamp, Timestamp time) {
  Record& home = home_[kContents];
  Holding locked(home.lock);
  set_times_[stamp].store(time, relaxed);
  for_each_record(kContents, find_remote_cores(only(kContents))[kContents],
                  [&](unsigned, Record& record) { record.stamps[stamp].store(0, relaxed); });
  home.stamps[stamp].store(0, release);
}

void InodeCounters::set_time_of_change(Timestamp time) {
  Record& home = home_[kLinks];
  Holding locked(home.lock);
  for_each_record(kLinks, find_remote_cores(only(kLinks))[kLinks],
                  [](unsigned, Record& record) { record.stamps[kChanged].store(0, relaxed); });
  home.stamps[kChanged].store(time, release);
}

void InodeCounters::share_link_count() {
  shares_links_.store(true);
  await_grace_period();  // after which no core's record is fresh
  await_grace_period();  // in which each is folded
  watches_[kLinks].remote_cores.store(0);
}
