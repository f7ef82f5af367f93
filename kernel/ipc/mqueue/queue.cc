#include "kernel/ipc/mqueue/queue.hh"

#include "kernel/lib/format.hh"
#include "kernel/sched/real_time.hh"
#include "kernel/sched/steps.hh"
#include "kernel/signal/routing.hh"
#include "kernel/task/pid_namespace.hh"

PosixQueue::~PosixQueue() {
  refund();
  delete_in_steps(state_.lock()->messages);
}

// Limits.

static constinit Guarded<List<PosixQueue, &PosixQueue::charge_link>> charged_queues;

// An inode is freed some time after that, which a program must not notice.
bool PosixQueue::is_in_use() {
  Status status;
  describe(status, STATX_NLINK);
  return status.st_nlink > 0 || open_files > 0;
}

Result<> PosixQueue::charge(Task& creator) {
  u32 user = creator.credentials().user.real;
  u64 count = 0, bytes = capacity.cost();
  auto queues = charged_queues.lock();
  for (PosixQueue& queue : *queues) {
    if (!queue.is_in_use()) continue;
    count++;
    if (queue.payer_ == user) bytes += queue.capacity.cost();
  }
  if (std::cmp_greater_equal(count, most_queues.get()) &&
      !creator.credentials().can(CAP_SYS_RESOURCE))
    return Error(ENOSPC);
  if (bytes > creator.process().limit(RLIMIT_MSGQUEUE)) return Error(EMFILE);
  payer_ = user;
  queues->push_back(this);
  return {};
}

void PosixQueue::refund() {
  auto queues = charged_queues.lock();
  if (std::exchange(payer_, std::nullopt)) queues->remove(this);
}

// Messages.

QueueWaiter* PosixQueue::take_first_alive(Waiters& waiters) {
  for (QueueWaiter& waiter : waiters) {
    if (!waiter.is_dying()) return waiters.remove(&waiter), &waiter;
  }
  return nullptr;
}

void PosixQueue::deliver(State& state, QueuedMessage* message, bool at_front) {
  if (QueueWaiter* receiver = take_first_alive(state.receivers)) {
    receiver->message = message;
    return receiver->finish();
  }
  at_front ? state.messages.push_front(message) : state.messages.push_back(message);
  Notification told = length_++ == 0 ? std::exchange(state.notification, {}) : Notification();
  filled.wake_all(kInputReady);
  if (!told.signal) return;
  siginfo_t info = signal_from(current_task(), told.signal, SI_MESGQ);
  info.si_value = told.value;
  static_cast<void>(post_signal(*told.process, as_seen_by(*told.process, current_task(), info)));
}

Result<> PosixQueue::wait(QueueWaiter& waiter, Waiters State::* waiters, Deadline deadline) {
  return waiter.wait(
      deadline, [&] { return state_.lock(); },
      [&](auto& state) { (*state.*waiters).remove(&waiter); });
}

static unsigned rank_of(const QueueWaiter& waiter) { return waiter.rank; }

Result<> PosixQueue::send(QueuedMessage* message, std::optional<Deadline> deadline) {
  QueueWaiter sender;
  {
    auto state = state_.lock();
    if (length() < capacity.count) return deliver(*state, message), Result<>();
    if (!deadline) return Error(EAGAIN);
    sender.message = message;
    line_up(state->senders, &sender, rank_of);
  }
  return wait(sender, &State::senders, *deadline);
}

Result<size_t> PosixQueue::receive(std::optional<Deadline> deadline, UserOut<u8> text,
                                   UserOut<unsigned> priority) {
  auto copy_out = [&](QueuedMessage& message) -> Result<size_t> {
    TRY(priority.store_unless_null(message.priority));
    TRY(text.write(message.text.data(), message.text.size()));
    return message.text.size();
  };
  QueueWaiter receiver;
  {
    auto state = state_.lock();
    if (QueuedMessage* best = state->messages.front()) {
      for (QueuedMessage& message : state->messages) {
        if (message.priority > best->priority) best = &message;
      }
      size_t size = TRY(copy_out(*best));
      state->messages.remove(best);
      delete best;
      QueueWaiter* sender = --length_ < capacity.count ? take_first_alive(state->senders) : nullptr;
      sender ? (deliver(*state, sender->message), sender->finish())
             : drained.wake_all(kOutputReady);
      return size;
    }
    if (!deadline) return Error(EAGAIN);
    line_up(state->receivers, &receiver, rank_of);
  }
  TRY(wait(receiver, &State::receivers, *deadline));
  Result<size_t> size = copy_out(*receiver.message);
  size ? delete receiver.message : deliver(*state_.lock(), receiver.message, true);
  return size;
}

void PosixQueue::print_status(TextSink& text) {
  auto state = state_.lock();
  size_t bytes = 0;
  for (const QueuedMessage& message : state->messages) bytes += message.text.size();
  const Notification& it = state->notification;
  text.print("QSIZE:%-10lu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n", bytes,
             it.process && !it.signal ? SIGEV_NONE : SIGEV_SIGNAL, it.signal,
             it.process ? id_for_caller(it.process->pid()) : 0);
}

Result<> PosixQueue::request_notification(Notification notification) {
  auto state = state_.lock();
  if (state->notification.process && !state->notification.process->is_zombie()) return Error(EBUSY);
  state->notification = std::move(notification);
  return {};
}
