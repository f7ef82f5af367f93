#include "kernel/task/signal_queue.hh"

QueuedSignal* QueuedSignal::create(const siginfo_t& info, UserAccount& user, u64 limit) {
  SignalCharge charge(user);
  if (limit != UINT64_MAX && charge.exceeds(limit)) return nullptr;
  return new QueuedSignal(info, std::move(charge));
}

void QueuedSignal::drop() {
  if (!is_lent() || holders_.fetch_sub(1) == 1) delete this;
}

QueuedSignal* SignalQueue::oldest(int signal) const {
  for (QueuedSignal& entry : oldest_) {
    if (entry.signal() == signal) return &entry;
  }
  return nullptr;
}

void SignalQueue::push(QueuedSignal& entry) {
  QueuedSignal* first = oldest(entry.signal());
  (first ? first->later_ : oldest_).push_back(&entry);
}

QueuedSignal* SignalQueue::pop(int signal) {
  QueuedSignal* entry = oldest(signal);
  if (entry) oldest_.remove(entry);
  if (QueuedSignal* next = entry ? entry->later_.pop_front() : nullptr) {
    next->later_.take_all_from(entry->later_);
    oldest_.push_front(next);
  } else {
    pending_.store(pending() & ~signal_set(signal));  // pairs with would_merge()
  }
  return entry;
}

Result<bool> SignalQueue::add(const siginfo_t& info, UserAccount& user, u64 limit) {
  bool is_standard = info.si_signo < SIGRTMIN;
  Holding holding(lock_);
  if (closed_ || (is_standard && pending() & signal_set(info.si_signo))) return false;

  if (is_standard && info.si_code >= 0) limit = UINT64_MAX;
  if (QueuedSignal* entry = QueuedSignal::create(info, user, limit)) {
    push(*entry);
  } else if (!is_standard && info.si_code != SI_USER) {
    return Error(EAGAIN);
  }
  pending_.fetch_or(signal_set(info.si_signo));
  return true;
}

bool SignalQueue::borrow(QueuedSignal& entry) {
  Holding holding(lock_);
  if (closed_) return false;
  entry.holders_.store(2, relaxed);
  push(entry);
  pending_.fetch_or(signal_set(entry.signal()));
  return true;
}

bool SignalQueue::take(int signal, siginfo_t& info) {
  Holding holding(lock_);
  if (!(pending() & signal_set(signal))) return false;
  QueuedSignal* entry = pop(signal);
  make_blank(info, signal, SI_USER);
  if (!entry) return true;
  copy_bytes(&info, &entry->info_, kInfoBytes);
  entry->drop();
  return true;
}

SignalSet SignalQueue::erase_all(SignalSet signals) {
  signals &= pending();
  SignalSet from_timers = signals & signal_set(SIGALRM);
  for (unsigned bit : SetBits(signals)) {
    while (QueuedSignal* entry = pop(static_cast<int>(bit) + 1)) {
      if (entry->info_.code == SI_TIMER) from_timers |= signal_set(entry->signal());
      entry->drop();
    }
  }
  return from_timers;
}

SignalSet SignalQueue::discard(SignalSet signals) {
  Holding holding(lock_);
  return erase_all(signals);
}

void SignalQueue::discard_timer_signals() {
  Holding holding(lock_);
  QueuedSignal::Chain all;
  while (QueuedSignal* first = oldest_.pop_front()) {
    pending_.fetch_and(~signal_set(first->signal()));
    all.push_back(first);
    all.take_all_from(first->later_);
  }
  while (QueuedSignal* entry = all.pop_front()) {
    if (entry->info_.code == SI_TIMER) {
      entry->drop();
    } else {
      push(*entry);
      pending_.fetch_or(signal_set(entry->signal()));
    }
  }
}

void SignalQueue::close() {
  Holding holding(lock_);
  closed_ = true;
  if (pending()) erase_all(kAllSignals);
}
