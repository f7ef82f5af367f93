// A table that fork has shared is frozen for good, and the next change copies it. So only the first
// fork after a change writes the parent. A table that CLONE_SIGHAND has shared stays open for
// good, and fork copies it.
#include "kernel/task/signal_actions.hh"

#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"
#include "kernel/sync/seqlock.hh"

class SignalActions::Table final : public Refcounted, public SlabAllocated<Table> {
 public:
  explicit Table(SignalSet ignored) : Refcounted(Mode::kScalable) {
    expect_long_life();
    for (unsigned bit : SetBits(ignored))
      entry(static_cast<int>(bit) + 1).unshared().sa_handler = SIG_IGN;
  }
  explicit Table(Table& original) : Refcounted(Mode::kScalable) {
    expect_long_life();
    for (size_t i = 0; i < entries_.size(); i++)
      entries_[i].unshared() = original.is_frozen()
                                   ? original.entries_[i].unshared()
                                   : original.entries_[i].read([](sigaction seen) { return seen; });
  }

  std::atomic<bool> is_shared = false;  // set under the lock of the first that has it

  SeqGuarded<sigaction>& entry(int signal) { return entries_[kPlaces[signal]]; }
  // One word is never half changed.
  __sighandler_t handler(int signal) {
    return std::atomic_ref(entry(signal).unshared().sa_handler).load();
  }
  SignalSet select(auto by_handler) {
    SignalSet signals = 0;
    for (int signal = kLastSignal; signal > 0; signal--)
      signals = signals << 1 | SignalSet{by_handler(handler(signal))};
    return signals;
  }

  SignalSet ignored() {
    return is_frozen() ? ignored_when_frozen_
                       : select([](__sighandler_t handler) { return handler == SIG_IGN; });
  }

  // A writer asks this with its entry locked. Pairs with freeze().
  bool is_open() const { return state_.load() == State::kOpen; }
  bool is_frozen() const { return state_.load(acquire) == State::kFrozen; }
  void freeze() {
    if (!is_open()) return;
    state_.store(State::kFreezing);
    for (Entry& each : entries_) each.await_writer();
    ignored_when_frozen_ = ignored();
    state_.store(State::kFrozen, release);  // pairs with is_frozen()
  }

 private:
  enum class State : u8 { kOpen, kFreezing, kFrozen };
  struct alignas(kCacheLine) Entry : SeqGuarded<sigaction> {};

  // SIGKILL and SIGSTOP, which never change, share an entry. That makes the table fit in a page.
  static constexpr auto kPlaces = [] {
    std::array<u8, kLastSignal + 1> places{};
    u8 next = 1;
    for (int signal = 1; signal <= kLastSignal; signal++) {
      if (!(signal_set(signal) & kUnblockable)) places[signal] = next++;
    }
    return places;
  }();

  std::atomic<State> state_ = State::kOpen;
  SignalSet ignored_when_frozen_ = 0;  // which spares each child's exec the search
  std::array<Entry, kLastSignal - 1> entries_;
};

namespace {

bool same(const sigaction& a, const sigaction& b) {
  return a.sa_handler == b.sa_handler && a.sa_flags == b.sa_flags &&
         a.sa_restorer == b.sa_restorer && a.sa_mask == b.sa_mask;
}

}  // namespace

SignalActions::~SignalActions() {
  if (Table* table = table_.load(relaxed)) table->unref();
}

// Each acquire of table_ pairs with make_own_table() or reset_for_exec().
sigaction SignalActions::get(int signal) const {
  Table* table = table_.load(acquire);
  if (!table) return {.sa_handler = handler_without_table(signal)};
  return table->entry(signal).read([](const sigaction& action) { return action; });
}

__sighandler_t SignalActions::handler(int signal) const {
  Table* table = table_.load(acquire);
  return table ? table->handler(signal) : handler_without_table(signal);
}

SignalSet SignalActions::caught() const {
  Table* table = table_.load(acquire);
  return table ? table->select([](__sighandler_t handler) { return is_handler({handler}); }) : 0;
}

SignalSet SignalActions::ignored() const {
  Table* table = table_.load(acquire);
  return table ? table->ignored() : ignored_without_table_.load(relaxed);
}

[[gnu::noinline]] Result<> SignalActions::make_own_table() {
  Holding holding(lock_);
  Table* shared = table_.load(relaxed);
  if (shared && shared->is_open()) return {};
  Table* own = shared ? new Table(*shared) : new Table(ignored_without_table_.load(relaxed));
  table_.store(TRY(or_no_memory(own)), release);
  if (shared) shared->unref();
  return {};
}

const void* SignalActions::identity() const {
  const Table* table = table_.load(acquire);
  return table && table->is_shared.load() ? static_cast<const void*>(table) : this;
}

// Applies change(sigaction&), and returns the old action.
[[gnu::noinline]] Result<sigaction> SignalActions::update(int signal, auto change) {
  for (;;) {
    if (Table* table = table_.load(acquire); table && table->is_open()) {
      auto action = table->entry(signal).lock();
      if (table->is_open()) {
        sigaction old = *action;
        change(*action);
        return old;
      }
    }
    TRY(make_own_table());
  }
}

Result<sigaction> SignalActions::exchange(int signal, const sigaction& action) {
  if (same(get(signal), action)) return action;
  return update(signal, [action](sigaction& current) { current = action; });
}

Result<sigaction> SignalActions::use(int signal) {
  auto is_used_once = [](const sigaction& action) {
    return action.sa_flags & SA_RESETHAND && is_handler(action);
  };
  if (sigaction action = get(signal); !is_used_once(action)) [[likely]]
    return action;
  return update(signal, [&](sigaction& action) {
    if (is_used_once(action)) action.sa_handler = SIG_DFL;
  });
}

void SignalActions::inherit(const SignalActions& parent) {
  Table* table = parent.table_.load(acquire);
  if (table && !table->is_frozen()) {
    Holding holding(parent.lock_);
    table = parent.table_.load(relaxed);
    if (!table->is_shared) table->freeze();
  }
  if (table) table->ref();
  ignored_without_table_.store(parent.ignored_without_table_.load(relaxed), relaxed);
  table_.store(table, release);
}

Result<> SignalActions::share(SignalActions& parent) {
  for (;;) {
    TRY(parent.make_own_table());
    Holding holding(parent.lock_);
    Table* table = parent.table_.load(relaxed);
    if (!table->is_open()) continue;  // another thread has forked
    table->is_shared = true;
    table->ref();
    if (Table* old = table_.exchange(table)) old->unref();
    return {};
  }
}

Result<> SignalActions::unshare() {
  Table* table = table_.load(relaxed);
  if (!table || !table->is_shared) return {};
  table_.store(TRY(or_no_memory(new Table(*table))), release);
  table->unref();
  return {};
}

void SignalActions::reset_for_exec(SignalSet to_default) {
  ignored_without_table_.store(ignored() & ~to_default, relaxed);
  if (Table* table = table_.load(relaxed)) {
    table_.store(nullptr, release);
    table->unref();
  }
}
