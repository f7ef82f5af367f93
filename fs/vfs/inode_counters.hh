// The parts of an inode that commuting calls change: its link count, page count and timestamps.
//
// As in Refcache, each core notes its changes in a record of its own, and folds them into the inode
// once they have rested for an epoch. The core that made the inode has its records in the inode.
// Any other core, a remote one, uses a slot in its own direct-mapped table. So link, unlink, read
// and write, even the first on their core, write only lines that no call but stat reads.
//
// Unlike Refcache, a reader needs the true total now, so it polls the slot of every core that is
// not idle. That is a load for each, which a stream of reads avoids by putting a watch on the inode
// for some epochs. While the watch lasts, a new remote core adds itself to a mask in the inode, and
// readers go by the mask.
//
// The counters are in two groups, links and contents, with separate records, so that asking about
// one does not read the other.
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

class InodeCounters : Pinned {
 public:
  enum Group : u8 { kLinks, kContents };
  enum Stamp : u8 { kChanged, kAccessed };
  template <class T>
  using PerGroup = std::array<T, 2>;
  // A set of groups.
  struct Groups {
    bool links, contents;
    bool operator[](Group group) const { return group == kLinks ? links : contents; }
  };

  struct alignas(kCacheLine) Record {
    // From the low bits up: the links that may yet fail, a signed count, and a tally of changes by
    // which readers notice a race.
    std::atomic<u64> word = 0;
    std::array<std::atomic<Timestamp>, 2> stamps{};  // zero for never
    std::atomic<InodeCounters*> owner = nullptr;     // of a remote record
    bool is_fresh = false;                           // its core has used it since the last flush
    SpinLock lock;  // of the inode's own: held to fold into it, and to freeze the count
  };
  static constexpr unsigned kSlots = 256;

  // Inodes that are in use together should have different values of `serial` modulo kSlots.
  InodeCounters(u64 serial, u32 links, Timestamp now);
  // A core flushes before it passes an epoch. A fresh record can stay until the next, because an
  // inode outlives its last use by two grace periods. To leave the quorum, a core flushes them all.
  enum class Flush : bool { kStale, kAll };
  static void flush(Flush which);

  void add(Group group, i64 delta) { change(group, kOneChange + delta * kOne); }
  void stamp(Group group, Stamp stamp) {
    std::atomic<Timestamp>& time = record(group).stamps[stamp];
    if (Timestamp now = timestamp_now(); time.load(relaxed) != now) time.store(now, relaxed);
  }

  // Counts one more link if attempt() succeeds, and as if before it. Readers wait for the outcome,
  // so the attempt must not sleep or use any inode's counters.
  Result<> add_link_if(auto attempt) {
    Record& own = change(kLinks, kNewLink);
    return settle(own, attempt());
  }
  // The same, but it fails with ENOENT if there is no link already.
  Result<> add_another_link_if(auto attempt) {
    Record* own = TRY(begin_another_link());
    return settle(*own, attempt());
  }

  struct Totals {
    i64 count = 0;                      // exact, at some moment during the call
    std::array<Timestamp, 2> stamps{};  // the last of each, or zero if there was none
  };
  // A group that is not wanted is not read.
  PerGroup<Totals> totals(Groups wanted) {
    auto home_word = [&](Group group) {
      return wanted[group] ? home_[group].word.load(acquire) : 0;
    };
    PerGroup<u64> before = {home_word(kLinks), home_word(kContents)};
    PerGroup<CoreMask> remote_cores = find_remote_cores(wanted);
    auto total = [&](Group group) {
      return wanted[group] ? add_up(group, before[group], remote_cores[group]) : Totals();
    };
    return {total(kLinks), total(kContents)};
  }
  i64 count(Group group) { return totals(only(group))[group].count; }

  // A file's own times are the contents' stamps, or what was last set if they are unstamped.
  Timestamp time(const Totals& contents, Stamp stamp) const {
    return contents.stamps[stamp] ? contents.stamps[stamp] : set_times_[stamp].load(relaxed);
  }
  void set_time(Stamp stamp, Timestamp time);
  // For a file system that keeps it elsewhere. It follows set_time(kChanged).
  void set_time_of_change(Timestamp time);

  // From now on every core changes the one link count, which is then quick to read. It sleeps.
  void share_link_count();

 private:
  class Freeze;
  struct Pass;
  // Bit n stands for the cores that are equal to n modulo 64.
  using CoreMask = u64;

  static constexpr unsigned kPendingBits = 10, kCountBits = 34;
  static_assert(kMaxCores < 1 << kPendingBits);
  static constexpr u64 kOnePending = 1, kOne = 1 << kPendingBits, kOneChange = kOne << kCountBits;
  static constexpr u64 kNewLink = kOneChange + kOne + kOnePending;
  static u64 pending_in(u64 word) { return word % kOne; }
  static i64 count_in(u64 word) {
    return static_cast<i64>(word << (64 - kPendingBits - kCountBits)) >> (64 - kCountBits);
  }
  static Groups only(Group group) { return {group == kLinks, group == kContents}; }

  Record& record(Group group) {
    return this_core() == home_core_ ? home_[group] : remote_record(group);
  }
  Record& remote_record(Group group);
  void claim_slot(Group group);
  static bool fold_slot(unsigned index, Flush which);
  Record& change(Group group, u64 difference);
  Result<Record*> begin_another_link();
  static Result<> settle(Record& own, Result<> outcome) {
    own.word.fetch_add(kOneChange - kOnePending - (outcome ? 0 : kOne));
    return outcome;
  }

  // At least the cores that had a record when the call began, and have it still.
  PerGroup<CoreMask> find_remote_cores(Groups wanted) {
    if (epoch::quorum_size() == 1 && this_core() == home_core_) [[likely]]
      return {};
    i64 now = static_cast<i64>(epoch::now());
    auto needs_poll = [&](Group group) {
      return wanted[group] && !watches_[group].is_complete(now);
    };
    if (needs_poll(kLinks) || needs_poll(kContents)) return poll_and_perhaps_watch(wanted);
    auto announced = [&](Group group) {
      return wanted[group] ? watches_[group].remote_cores.load() : 0;
    };
    return {announced(kLinks), announced(kContents)};
  }
  PerGroup<CoreMask> poll_and_perhaps_watch(Groups wanted);
  CoreMask poll(Groups wanted) const;
  void watch(Group group);
  void for_each_record(Group group, CoreMask remote_cores, auto visit) const;

  // `before` is the home record's word, from before the remote cores were found.
  Totals add_up(Group group, u64 before, CoreMask remote_cores) {
    const Record& home = home_[group];
    Totals totals = {count_in(before),
                     {home.stamps[0].load(acquire), home.stamps[1].load(acquire)}};
    if (!(remote_cores | pending_in(before)) && home.word.load(acquire) == before) [[likely]]
      return totals;
    return gather(group, before, remote_cores);
  }
  Totals gather(Group group, u64 before, CoreMask remote_cores);
  Totals gather_frozen(Group group, u64 own_pending);
  std::optional<Totals> try_gather(Group group, u64 before, CoreMask remote_cores, u64 own_pending);
  Pass collect(Group group, CoreMask remote_cores) const;

  struct Watch {
    // The epoch at which it ends, negated until the mask has the remote cores from before it.
    std::atomic<i64> end = 0;
    std::atomic<CoreMask> remote_cores = 0;

    bool is_complete(i64 now) const { return now < end.load(acquire); }  // pairs with watch()
    // It outlasts the call of any reader that found it complete.
    bool is_on(u64 now) const {
      i64 seen = end.load();
      return now < std::max(seen, -seen) + epoch::kGrace;
    }
  };

  PerGroup<Watch> watches_;
  std::array<std::atomic<Timestamp>, 2> set_times_;
  const u16 home_core_;
  const u8 slot_;
  PerGroup<std::atomic<bool>> frozen_{};
  std::atomic<bool> shares_links_ = false;

  PerGroup<Record> home_;
};
