// The parts of an inode that commuting calls change: its link count, page count and timestamps.
//
// As in Refcache, each core notes its changes in a record of its own, and a reader adds the
// records up. The core that made the inode has its records in the inode. Any other core uses a
// slot in its own direct-mapped table, and folds the slot's previous tenant back into its inode.
// So link, unlink, read and write each write one line that only stat reads.
//
// Links and contents have separate records, so that asking about one does not read the other.
#pragma once

#include "kernel/arch/core.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

class Ledger : Pinned {
 public:
  enum Book : u8 { kLinks, kContents };
  enum Stamp : u8 { kChanged, kAccessed };

  struct alignas(kCacheLine) Record {
    std::atomic<Ledger*> owner = nullptr;
    // A signed count in the low bits, under a tally of changes by which readers notice a race.
    std::atomic<u64> count = 0;
    std::array<std::atomic<Timestamp>, 2> stamps{};  // zero for never
  };
  static constexpr unsigned kSlots = 256;
  using Table = std::array<std::array<Record, 2>, kSlots>;

  // Inodes that are in use together should have different values of `serial` modulo kSlots.
  Ledger(u64 serial, u32 links, Timestamp now);
  // Frees the slots. Nobody may change the ledger afterwards.
  void close();

  void add(Book book, i64 delta);
  void stamp(Book book, Stamp stamp) {
    std::atomic<Timestamp>& time = record(book).stamps[stamp];
    if (Timestamp now = timestamp_now(); time.load(relaxed) != now) time.store(now, relaxed);
  }

  struct Totals {
    i64 count = 0;                      // exact, at some moment during the call
    std::array<Timestamp, 2> stamps{};  // the last of each, or zero if there was none
  };
  Totals totals(Book book) {
    if (visitors_[book].load(acquire)) return gather(book);
    const Record& own = home_[book];
    return {count_in(own.count.load(relaxed)),
            {own.stamps[0].load(relaxed), own.stamps[1].load(relaxed)}};
  }
  i64 count(Book book) { return totals(book).count; }

  // A file's own times are the contents' stamps, or what was last set if they are unstamped.
  Timestamp time(const Totals& contents, Stamp stamp) const {
    return contents.stamps[stamp] ? contents.stamps[stamp] : set_times_[stamp].load(relaxed);
  }
  void set_time(Stamp stamp, Timestamp time);

  // From now on every core changes the one link count, which is then quick to read. It sleeps.
  void share_link_count();

 private:
  static constexpr unsigned kCountBits = 44;
  static constexpr u64 kOneChange = u64{1} << kCountBits;
  static i64 count_in(u64 word) {
    return static_cast<i64>(word << (64 - kCountBits)) >> (64 - kCountBits);
  }

  Record& record(Book book) { return this_core() == home_core_ ? home_[book] : visit(book); }
  Record& visit(Book book);
  void move_in(Book book, Record& record);
  void fold(Book book, Record& record);
  bool is_shared(Book book) const { return book == kLinks && link_sharing_ == Sharing::kYes; }
  void for_each_visitor(Book book, auto visit) const;
  u64 collect(Book book, Totals& totals) const;
  Totals gather(Book book);

  // Bit n stands for the cores, equal to n modulo 64, whose tables a reader must look in.
  std::array<std::atomic<u64>, 2> visitors_;  // by book
  std::array<std::atomic<Timestamp>, 2> set_times_;
  // Held to fold a record, and by a reader that needs the counts to stand still.
  SpinLock lock_;
  const u16 home_core_;
  const u8 slot_;
  enum class Sharing : u8 { kNo, kStarting, kYes };
  std::atomic<Sharing> link_sharing_ = Sharing::kNo;

  std::array<Record, 2> home_;
};
