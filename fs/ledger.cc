#include "fs/ledger.hh"

#include "kernel/proc/scheduler.hh"

namespace {

PER_CORE PerCore<Ledger::Table> tables;

// On a machine this small a reader simply looks in every table, so that no core has to announce
// its first visit by writing to the inode.
constexpr unsigned kFewCores = 4;

u64 presumed_visitors() {
  if (core_count() > kFewCores) return 0;
  return ((u64{1} << core_count()) - 1) ^ u64 { 1 } << this_core();
}

void raise_to(std::atomic<Nanoseconds>& time, Nanoseconds value) {
  Nanoseconds seen = time.load(relaxed);
  while (seen < value && !time.compare_exchange_weak(seen, value)) {
  }
}

}  // namespace

Ledger::Ledger(u64 serial, u32 links, Nanoseconds now)
    : visitors_(presumed_visitors()),
      set_times_{now, now},
      home_core_(this_core()),
      slot_(serial % kSlots) {
  home_[kLinks].count.store(links, relaxed);
  home_[kLinks].stamps[kChanged].store(now, relaxed);
}

void Ledger::for_each_visitor(Book book, auto visit) const {
  for (unsigned first : SetBits(visitors_.load(acquire))) {
    for (unsigned core = first; core < core_count(); core += 64) {
      Record& record = tables.on(core)[slot_][book];
      if (record.owner.load(acquire) == this) visit(record);
    }
  }
}

void Ledger::close() {
  if (alone()) return;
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
  if (!(visitors_.load(relaxed) & bit)) visitors_.fetch_or(bit);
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
  while (lock_.held()) relax();
  own.count.fetch_add(kOneChange + delta);
}

u64 Ledger::collect(Book book) const {
  u64 total = home_[book].count.load(acquire);
  for_each_visitor(book, [&](const Record& record) { total += record.count.load(acquire); });
  return total;
}

// Every change raises the tally, so two equal passes saw the records standing still.
[[gnu::noinline]] i64 Ledger::sum(Book book) {
  if (is_shared(book)) return count_in(home_[book].count.load(relaxed));
  u64 total = collect(book);
  auto is_stable = [&] {
    u64 before = std::exchange(total, collect(book));
    return before == total;
  };
  constexpr int kPoliteTries = 3;
  for (int i = 0; i < kPoliteTries; i++) {
    if (!lock_.held() && is_stable()) return count_in(total);
  }
  Holding frozen(lock_);
  while (!is_stable()) {
  }
  return count_in(total);
}

[[gnu::noinline]] Nanoseconds Ledger::merge(Book book, Stamp stamp) const {
  Nanoseconds latest = 0;
  if (!is_shared(book)) {
    for_each_visitor(book, [&](const Record& record) {
      Nanoseconds time = record.stamps[stamp].load(acquire);
      if (record.owner.load(acquire) == this) latest = std::max(latest, time);
    });
  }
  // The home record comes last, because it has whatever was folded meanwhile.
  return std::max(latest, home_[book].stamps[stamp].load(relaxed));
}

void Ledger::set_time(Stamp stamp, Nanoseconds time) {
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
