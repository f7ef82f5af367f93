// Lock order, sleeping with a lock, and spinning for ever.
//
// Locks fall into classes without being declared: two places in the code that have ever taken the
// same lock take locks of one class. Taking a lock orders its class after that of every lock then
// held, and a cycle in that order is reported, whether or not it has yet caused a deadlock. The
// order among the locks of one class is not checked.
#include "kernel/check/checkers.hh"
#include "kernel/task/task.hh"

extern "C" const u8 text_start[];

namespace checker {
namespace {

constexpr unsigned kClasses = 256, kSiteBits = 13;
using Site = u32;  // an offset into the code

// Read without the lock, which a core takes only to add something.
class Order {
 public:
  LockClass find(LockClass named) const {
    while (LockClass next = merged_into_[named].load(acquire)) named = next;
    return named;
  }

  LockClass classify(LockClass named, Site site) {
    Known& known = slot_for(site);
    if (known.site.load(acquire) == site && (!named || find(named) == find(known.named)))
      return find(known.named);

    Holding holding(*this);
    Known& slot = slot_for(site);
    if (!slot.site.load(relaxed)) {
      if (!named && count_ == kClasses - 1) panic("too many classes of lock");
      slot.named = named ? named : ++count_;
      slot.site.store(site, release);
    }
    if (named) merge(find(named), find(slot.named));
    return find(slot.named);
  }

  void add(LockClass first, LockClass second, Site site) {
    if (first == second || taken_at_[first][second].load(relaxed)) return;
    Holding holding(*this);
    taken_at_[find(first)][find(second)].store(site, relaxed);
    expect_no_cycle(find(first));
  }

  void lock() {
    while (busy_.exchange(true, acquire)) relax();
  }
  void unlock() { busy_.store(false, release); }

 private:
  struct Known {
    std::atomic<Site> site;
    LockClass named;
  };

  Known& slot_for(Site site) {
    for (size_t at = hash_word(site, kSiteBits);; at++) {
      Known& known = sites_[at % sites_.size()];
      if (Site there = known.site.load(acquire); there == site || !there) return known;
    }
  }

  void merge(LockClass from, LockClass into) {
    if (from == into) return;
    auto move = [](std::atomic<Site>& old, std::atomic<Site>& merged) {
      if (Site site = old.exchange(0)) merged.store(site);
    };
    for (unsigned other = 1; other <= count_; other++) {
      move(taken_at_[from][other], taken_at_[into][other]);
      move(taken_at_[other][from], taken_at_[other][into]);
    }
    merged_into_[from].store(into, release);
    expect_no_cycle(into);
  }

  // A breadth-first search, so that the cycle reported is a shortest one.
  void expect_no_cycle(LockClass start) const {
    std::array<LockClass, kClasses> queue = {start}, reached_from{};
    for (size_t head = 0, tail = 1; head < tail && !reached_from[start]; head++) {
      for (unsigned next = 1; next <= count_; next++) {
        if (next == queue[head] || reached_from[next] || !taken_at_[queue[head]][next]) continue;
        reached_from[next] = queue[head];
        if (next != start) queue[tail++] = next;
      }
    }
    if (!reached_from[start]) return;
    FixedText<512> places;
    LockClass at = start;
    do {
      places.print("\n  %p", text_start + taken_at_[reached_from[at]][at]);
    } while ((at = reached_from[at]) != start);
    panic("lock order has a cycle: each place takes a lock while holding that of the next%.*s",
          static_cast<int>(places.view().size()), places.view().data());
  }

  std::atomic<bool> busy_;
  unsigned count_;
  std::array<Known, 1 << kSiteBits> sites_;
  std::array<std::atomic<LockClass>, kClasses> merged_into_;
  // Where the second class was taken while the first was held.
  std::array<std::array<std::atomic<Site>, kClasses>, kClasses> taken_at_;
};
Order order;

// Locks of one class that are taken in a row share an entry: a table may lock all its buckets.
struct Held {
  struct Run {
    LockClass named;
    Site site;
    size_t count;
  };
  std::array<Run, 32> runs;
  size_t depth;

  std::span<Run> all() { return {runs.data(), depth}; }
};
PER_CORE PerCore<Held> held;

std::array<std::atomic<bool>, kClasses> has_faulted;

struct Spin {
  u64 turns;
  Nanoseconds since;
};
PER_CORE PerCore<Spin> spin;

}  // namespace

static void on_locking(LockClass& lock) {
  Untimed untimed;
  perhaps_delay();
  Site site = static_cast<const u8*>(__builtin_return_address(0)) - text_start;
  std::atomic_ref named(lock);
  LockClass taken = order.classify(named.load(relaxed), site);
  if (LockClass before = 0; !named.compare_exchange_strong(before, taken))
    taken = order.classify(before, site);

  Held& own = *held;
  for (const Held::Run& run : own.all()) order.add(order.find(run.named), taken, site);
  if (own.depth == 0 || order.find(own.all().back().named) != taken)
    own.runs[own.depth++] = {taken, site, 0};
  own.all().back().count++;
}

static void on_unlocking(LockClass& lock) {
  Untimed untimed;
  Held& own = *held;
  for (size_t at = own.depth; at-- > 0;) {
    if (order.find(own.runs[at].named) != order.find(lock)) continue;
    if (--own.runs[at].count > 0) return;
    std::shift_left(own.all().begin() + at, own.all().end(), 1);
    own.depth--;
    return perhaps_delay();
  }
  panic("released a lock that this core does not hold");
}

void expect_no_locks(const char* when) {
  *spin = {};
  if (held->depth > 0)
    panic("%s with a lock, taken at\n  %p", when, text_start + held->runs[0].site);
}

static void on_safe_point() {
  expect_no_locks("sleeping");
  check_stretch();
  begin_stretch();
}

// Taking the address space's lock once, under each class, is enough to put the two in order.
void may_fault() {
  Task* task = running_task();
  if (!task || !task->address_space) return;
  for (const Held::Run& run : held->all()) {
    if (has_faulted[run.named].load(relaxed)) continue;
    has_faulted[run.named].store(true, relaxed);
    return task->space().inspect({0, 1}, [](Range, const Mapping&, bool) {});
  }
}

static void on_spinning() {
  constexpr u64 kTurnsPerLook = 1 << 12;
  constexpr Nanoseconds kPatience = 30 * kSecond;
  Spin& own = *spin;
  if (++own.turns % kTurnsPerLook != 0 || !running_thread.get()) return;
  if (own.turns == kTurnsPerLook) own.since = monotonic_now();
  if (monotonic_now() - own.since > kPatience) panic("a core is stuck, spinning");
}

void watch_locks() {
  locking = on_locking;
  unlocking = on_unlocking;
  spinning = on_spinning;
  safe_point = on_safe_point;
  entered_kernel = begin_stretch;
}

}  // namespace checker
