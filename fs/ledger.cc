#include "fs/ledger.hh"

#include "kernel/sched/scheduler.hh"
#include "kernel/sync/wait_statistics.hh"

namespace {

PER_CORE PerCore<Ledger::Table> tables;

// On a machine this small a reader simply looks in every table, so that no core has to announce
// its first visit by writing to the inode.
constexpr unsigned kFewCores = 4;

u64 presumed_visitors() {
  if (core_count() > kFewCores) return 0;
  return ((u64{1} << core_count()) - 1) ^ u64 { 1 } << this_core();
}

void raise_to(std::atomic<Timestamp>& time, Timestamp value) {
  Timestamp seen = time.load(relaxed);
  while (seen < value && !time.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace

Ledger::Ledger(u64 serial, u32 links, Timestamp now)
    : visitors_{presumed_visitors(), presumed_visitors()},
      set_times_{now, now},
      home_core_(this_core()),
      slot_(serial % kSlots) {
  home_[kLinks].count.store(links, relaxed);
  home_[kLinks].stamps[kChanged].store(now, relaxed);
}

void Ledger::for_each_visitor(Book book, auto visit) const {
  for (unsigned first : SetBits(visitors_[book].load(acquire))) {
    for (unsigned core = first; core < core_count(); core += 64) {
      Record& record = tables.on(core)[slot_][book];
      if (record.owner.load(acquire) == this) visit(record);
    }
  }
}

void Ledger::close() {
  if (!(visitors_[kLinks].load(acquire) | visitors_[kContents].load(acquire))) return;
  for (Book book : {kLinks, kContents}) {
    for_each_visitor(book, [this](Record& record) {
      Ledger* self = this;
      record.owner.compare_exchange_strong(self, nullptr);
    });
  }
}

Ledger::Record& Ledger::visit(Book book) {
  if (book == kLinks && link_sharing_.load(relaxed) != Sharing::kNo) return home_[book];
  Record& record = (*tables)[slot_][book];
  if (record.owner.load(relaxed) != this) [[unlikely]]
    move_in(book, record);
  return record;
}

[[gnu::noinline]] void Ledger::move_in(Book book, Record& record) {
  if (Ledger* tenant = record.owner.load(acquire)) tenant->fold(book, record);
  record.count.store(0, relaxed);
  for (auto& stamp : record.stamps) stamp.store(0, relaxed);
  u64 bit = u64{1} << this_core() % 64;
  if (!(visitors_[book].load(relaxed) & bit)) visitors_[book].fetch_or(bit);
  record.owner.store(this, release);  // pairs with for_each_visitor()
}

void Ledger::fold(Book book, Record& record) {
  Holding locked(lock_);
  if (record.owner.load(relaxed) != this) return;
  home_[book].count.fetch_add(record.count.load(relaxed) + kOneChange);
  for (Stamp stamp : {kChanged, kAccessed}) {
    raise_to(home_[book].stamps[stamp], record.stamps[stamp].load(relaxed));
  }
  record.owner.store(nullptr, release);
}

void Ledger::add(Book book, i64 delta) {
  Record& own = record(book);
  spin_while([this] { return lock_.held(); });
  own.count.fetch_add(kOneChange + delta);
}

// Returns the sum of the count words.
u64 Ledger::collect(Book book, Totals& totals) const {
  u64 sum = 0;
  totals.stamps = {};
  auto add = [&](const Record& record) {
    sum += record.count.load(acquire);
    for (Stamp stamp : {kChanged, kAccessed}) {
      totals.stamps[stamp] = std::max(totals.stamps[stamp], record.stamps[stamp].load(acquire));
    }
  };
  if (!is_shared(book)) for_each_visitor(book, add);
  add(home_[book]);  // last, because it has whatever was folded meanwhile
  totals.count = count_in(sum);
  return sum;
}

// Every change of a count and every fold raises the tally, so two equal passes saw the records
// standing still.
[[gnu::noinline, gnu::flatten]] Ledger::Totals Ledger::gather(Book book) {
  Totals first, totals;  // a fold during the first pass could lend it a stranger's stamps
  auto is_stable = [&] {
    u64 before = collect(book, first);
    return before == collect(book, totals);
  };
  constexpr int kPoliteTries = 3;
  for (int i = 0; i < kPoliteTries; i++) {
    if (!lock_.held() && is_stable()) return totals;
  }
  Holding frozen(lock_);
  while (!is_stable()) continue;
  return totals;
}

void Ledger::set_time(Stamp stamp, Timestamp time) {
  Holding locked(lock_);
  set_times_[stamp].store(time, relaxed);
  for_each_visitor(kContents, [&](Record& record) { record.stamps[stamp].store(0, relaxed); });
  home_[kContents].stamps[stamp].store(0, release);
}

void Ledger::share_link_count() {
  Sharing expected = Sharing::kNo;
  if (!link_sharing_.compare_exchange_strong(expected, Sharing::kStarting)) return;
  await_grace_period();  // after which no core is still writing a record of its own
  for_each_visitor(kLinks, [this](Record& record) { fold(kLinks, record); });
  link_sharing_.store(Sharing::kYes);
}
