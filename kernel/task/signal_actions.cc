// Readers take no lock: they try again if `version_` moved. A table that fork has shared is frozen
// for good, and the next change copies it. So only the first fork after a change writes the parent.
#include "kernel/task/signal_state.hh"

class SignalActions::Table final : public Refcounted, public SlabAllocated<Table> {
 public:
  explicit Table(const Table* original) : Refcounted(Mode::kScalable) {
    if (original) {
      entries = original->entries;
    } else {
      entries = {};
    }
  }

  std::atomic<bool> frozen = false;
  std::array<sigaction, kLastSignal> entries;
};

// Makes readers wait, and try again. The caller holds the lock.
class SignalActions::Change : Pinned {
 public:
  explicit Change(SignalActions& actions) : version_(actions.version_) { version_.fetch_add(1); }
  ~Change() { version_.store(version_.load(relaxed) + 1, release); }

 private:
  std::atomic<u32>& version_;
};

namespace {

bool same(const sigaction& a, const sigaction& b) {
  return a.sa_handler == b.sa_handler && a.sa_flags == b.sa_flags &&
         a.sa_restorer == b.sa_restorer && a.sa_mask == b.sa_mask;
}

void assign(std::atomic<SignalSet>& set, SignalSet signals, bool present) {
  SignalSet old = set.load(relaxed);
  set.store(present ? old | signals : old & ~signals, relaxed);
}

}  // namespace

SignalActions::~SignalActions() {
  if (Table* table = table_.load(relaxed)) table->unref();
}

void SignalActions::read_consistently(auto read) const {
  for (;; relax()) {
    u32 version = version_.load(acquire);  // pairs with the end of a Change
    read();
    std::atomic_thread_fence(acquire);  // pairs with the start of a Change
    if (version % 2 == 0 && version_.load(relaxed) == version) return;
  }
}

// The two sets overrule the table, so that going back to the default needs no memory.
sigaction SignalActions::current(int signal) const {
  const Table* table = table_.load(acquire);  // pairs with exchange()
  sigaction action = table ? table->entries[signal - 1] : sigaction{};
  if (!(caught() & signal_set(signal))) {
    action.sa_handler = ignored() & signal_set(signal) ? SIG_IGN : SIG_DFL;
  }
  return action;
}

sigaction SignalActions::get(int signal) const {
  sigaction action;
  read_consistently([&] { action = current(signal); });
  return action;
}

Result<sigaction> SignalActions::exchange(int signal, const sigaction& action) {
  if (same(get(signal), action)) return action;

  Holding holding(lock_);
  sigaction old = current(signal);
  Table* table = table_.load(relaxed);
  Ref<Table> replaced;
  if (!table || table->frozen.load(relaxed)) {
    Table* copy = TRY(or_no_memory(new Table(table)));
    replaced = Ref<Table>::adopt(std::exchange(table, copy));
  }

  Change change(*this);
  table->entries[signal - 1] = action;
  table_.store(table, release);
  assign(ignored_, signal_set(signal), action.sa_handler == SIG_IGN);
  assign(caught_, signal_set(signal), is_handler(action));
  return old;
}

sigaction SignalActions::use(int signal) {
  sigaction action = get(signal);
  if (!(action.sa_flags & SA_RESETHAND)) return action;

  Holding holding(lock_);
  action = current(signal);
  if (action.sa_flags & SA_RESETHAND) {
    Change change(*this);
    assign(caught_, signal_set(signal), false);
  }
  return action;
}

void SignalActions::restore_defaults(SignalSet signals) {
  Holding holding(lock_);
  Change change(*this);
  assign(caught_, signals, false);
  assign(ignored_, signals, false);
}

void SignalActions::inherit(const SignalActions& parent) {
  Table* table = nullptr;
  bool shareable = false;
  auto read = [&] {
    caught_.store(parent.caught(), relaxed);
    ignored_.store(parent.ignored(), relaxed);
    table = parent.table_.load(acquire);  // pairs with exchange()
    shareable = !table || table->frozen.load(relaxed);
  };
  parent.read_consistently(read);
  if (!shareable) {
    Holding holding(parent.lock_);
    read();
    table->frozen.store(true, relaxed);
  }
  if (table) table->ref();
  table_.store(table, release);
}

void SignalActions::reset_for_exec() {
  caught_.store(0, relaxed);
  if (Table* table = table_.load(relaxed)) {
    table_.store(nullptr, relaxed);
    table->unref();
  }
}
