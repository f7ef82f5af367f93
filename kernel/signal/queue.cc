#include "kernel/signal/state.hh"

namespace {

constexpr SignalSet kFaults = signal_set(SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGSYS);

}  // namespace

SignalQueue::Entry* SignalQueue::find(int signal, Entry* from) const {
  while (from && from->info.si_signo != signal) from = entries_.after(from);
  return from;
}

// Each timer has at most one signal pending, which counts the expiries that it stands for.
bool SignalQueue::merge(const siginfo_t& info) {
  if (!(pending() & signal_set(info.si_signo))) return false;
  if (info.si_code != SI_TIMER) return info.si_signo < SIGRTMIN;
  for (Entry& entry : entries_) {
    siginfo_t& old = entry.info;
    if (old.si_signo != info.si_signo || old.si_code != SI_TIMER || old.si_tid != info.si_tid) {
      continue;
    }
    old.si_overrun = std::min<i64>(i64{old.si_overrun} + info.si_overrun + 1, INT32_MAX);
    return true;
  }
  return false;
}

Result<bool> SignalQueue::add(const siginfo_t& info, u64 limit) {
  Holding holding(lock_);
  if (closed_ || merge(info)) return false;

  bool must_queue = info.si_signo >= SIGRTMIN && info.si_code != SI_USER;
  bool may_exceed = info.si_signo < SIGRTMIN && info.si_code >= 0;
  if (Entry* entry = length_ < limit || may_exceed ? new Entry : nullptr) {
    entry->info = info;
    entries_.push_back(entry);
    length_++;
  } else if (must_queue) {
    return Error(EAGAIN);
  }
  pending_.fetch_or(signal_set(info.si_signo));
  return true;
}

std::optional<siginfo_t> SignalQueue::take(SignalSet wanted) {
  if (!(pending() & wanted)) return std::nullopt;
  Holding holding(lock_);
  SignalSet ready = pending() & wanted;
  if (!ready) return std::nullopt;
  int signal = std::countr_zero(ready & kFaults ? ready & kFaults : ready) + 1;

  Entry* entry = find(signal, entries_.front());
  if (!entry || !find(signal, entries_.after(entry))) {
    pending_.store(pending() & ~signal_set(signal), relaxed);
  }
  if (!entry) return blank_signal(signal, SI_USER);
  AtExit then([&] { erase(*entry); });
  return entry->info;
}

void SignalQueue::erase(Entry& entry) {
  entries_.remove(&entry);
  length_--;
  delete &entry;
}

void SignalQueue::erase_all(SignalSet signals) {
  pending_.store(pending() & ~signals, relaxed);
  for (Entry& entry : entries_) {
    if (signals & signal_set(entry.info.si_signo)) erase(entry);
  }
}

void SignalQueue::discard(SignalSet signals) {
  if (!(pending() & signals)) return;
  Holding holding(lock_);
  erase_all(signals);
}

void SignalQueue::close() {
  Holding holding(lock_);
  closed_ = true;
  erase_all(kAllSignals);
}
