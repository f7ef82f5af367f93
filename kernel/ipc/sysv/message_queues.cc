// System V message queues. A message goes straight to a receiver that is waiting for it.
#include <linux/msg.h>

#include "kernel/ipc/sysv/table.hh"
#include "kernel/ipc/wait/handoff.hh"
#include "kernel/sched/steps.hh"
#include "kernel/syscall/syscall.hh"

namespace {

struct TypedMessage : SlabAllocated<TypedMessage> {
  long type;
  HeapArray<u8> text;
  ListLink<TypedMessage> link;
};

// One call to msgrcv.
struct Receiver : HandoffWaiter {
  Receiver(UserOut<long> to, size_t capacity, long type, int flags)
      : to(to), capacity(capacity), type(type), flags(flags) {}

  // A positive type asks for that type, and a negative one for any up to its magnitude.
  bool wants(const TypedMessage& message) const {
    if (type > 0) return (message.type == type) == !(flags & MSG_EXCEPT);
    return type == 0 || -message.type >= type;
  }
  bool fits(const TypedMessage& message) const {
    return message.text.size() <= capacity || flags & MSG_NOERROR;
  }
  Result<size_t> copy_out(const TypedMessage& message) const {
    size_t size = std::min(capacity, message.text.size());
    TRY(to.store(message.type));
    TRY(UserOut<u8>((to + 1).address()).write(message.text.data(), size));
    return size;
  }

  const UserOut<long> to;
  const size_t capacity;
  const long type;
  const int flags, pid = current_task().process().pid();
  TypedMessage* given = nullptr;
  ListLink<Receiver> link;
};

class MessageQueue final : public Refcounted, public IpcObject, public SlabAllocated<MessageQueue> {
 public:
  static Result<Ref<MessageQueue>> create(size_t, int) { return make_ref<MessageQueue>(); }
  MessageQueue() : Refcounted(Mode::kScalable) {}

  static constexpr const IpcLimits& kLimits = message_queue_limits;
  static size_t size() { return 0; }
  static size_t charged_size() { return 0; }
  void after_removal();

  // Takes the message over, if it succeeds.
  Result<> send(TypedMessage* message, int flags, int pid);
  // A message that cannot be copied out stays in the queue.
  Result<size_t> receive(Receiver& receiver);
  // MSG_COPY, for which the type is a place in the queue.
  Result<size_t> peek(const Receiver& receiver);
  Result<> configure(const Credentials& caller, const msqid64_ds& wanted);
  msqid64_ds status();

 private:
  struct State {
    TypedMessage* choose(const Receiver& receiver) const;
    // Gives it to the receiver that has waited longest for it, or else queues it.
    void deliver(TypedMessage* message, bool at_front = false);
    void note_receipt(const Receiver& receiver) {
      status.msg_lrpid = receiver.pid, status.msg_rtime = seconds_now();
    }

    List<TypedMessage, &TypedMessage::link> messages;
    List<Receiver, &Receiver::link> receivers;
    msqid64_ds status = {.msg_qbytes = static_cast<u64>(usual_queue_bytes.get())};
  };

  ~MessageQueue() override { delete_in_steps(state_.lock()->messages); }
  Result<> try_to_send(TypedMessage* message, int pid);
  Result<size_t> await_message(Receiver& receiver);

  alignas(kCacheLine) SeqGuarded<State> state_;
  WaitQueue drained_;
};

PER_CORE PerCore<unsigned> first_free_queue;
constinit IpcTables<MessageQueue, IpcNamespace::kMessageQueues, first_free_queue> queues;

void MessageQueue::after_removal() {
  free_identifier();
  auto state = state_.lock();
  while (Receiver* receiver = state->receivers.pop_front()) receiver->finish(Error(EIDRM));
  drained_.wake_all();
}

void MessageQueue::State::deliver(TypedMessage* message, bool at_front) {
  for (Receiver& receiver : receivers) {
    if (!receiver.wants(*message) || receiver.is_dying()) continue;
    receivers.remove(&receiver);
    if (!receiver.fits(*message)) {
      receiver.finish(Error(E2BIG));
      continue;
    }
    note_receipt(receiver);
    receiver.given = message;
    return receiver.finish();
  }
  at_front ? messages.push_front(message) : messages.push_back(message);
  status.msg_cbytes += message->text.size(), status.msg_qnum++;
}

Result<> MessageQueue::try_to_send(TypedMessage* message, int pid) {
  auto state = state_.lock();
  if (removed()) return Error(EIDRM);
  msqid64_ds& status = state->status;
  u64 bytes = status.msg_cbytes + message->text.size();
  if (bytes > status.msg_qbytes || status.msg_qnum >= status.msg_qbytes) return Error(EAGAIN);
  status.msg_lspid = pid, status.msg_stime = seconds_now();
  state->deliver(message);
  return {};
}

Result<> MessageQueue::send(TypedMessage* message, int flags, int pid) {
  Result<> outcome;
  auto finished = [&] {
    outcome = try_to_send(message, pid);
    return outcome.error() != EAGAIN || (flags & IPC_NOWAIT);
  };
  if (!finished() && !drained_.wait(finished)) return Error(ERESTARTNOHAND);
  return outcome;
}

// The oldest that is wanted, and for a negative type the oldest of the lowest.
TypedMessage* MessageQueue::State::choose(const Receiver& receiver) const {
  TypedMessage* lowest = nullptr;
  for (TypedMessage& message : messages) {
    if (!receiver.wants(message)) continue;
    if (receiver.type >= 0) return &message;
    if (!lowest || message.type < lowest->type) lowest = &message;
  }
  return lowest;
}

Result<size_t> MessageQueue::receive(Receiver& receiver) {
  auto is_empty = [](const State& state) { return state.status.msg_qnum == 0; };
  if (receiver.flags & IPC_NOWAIT && state_.read(is_empty))
    return Error(removed() ? EIDRM : ENOMSG);
  if (auto state = state_.lock(); removed()) {
    return Error(EIDRM);
  } else if (TypedMessage* message = state->choose(receiver)) {
    if (!receiver.fits(*message)) return Error(E2BIG);
    size_t size = TRY(receiver.copy_out(*message));
    state->messages.remove(message);
    state->status.msg_cbytes -= message->text.size(), state->status.msg_qnum--;
    state->note_receipt(receiver);
    delete message;
    drained_.wake_all();
    return size;
  } else if (receiver.flags & IPC_NOWAIT) {
    return Error(ENOMSG);
  } else {
    state->receivers.push_back(&receiver);
  }
  return await_message(receiver);
}

Result<size_t> MessageQueue::await_message(Receiver& receiver) {
  Result<> waited = receiver.wait(
      {}, [&] { return state_.lock(); }, [&](auto& state) { state->receivers.remove(&receiver); });
  if (!waited) return Error(waited.error() == ERESTARTSYS ? ERESTARTNOHAND : waited.error());
  Result<size_t> size = receiver.copy_out(*receiver.given);
  size ? delete receiver.given : state_.lock()->deliver(receiver.given, true);
  return size;
}

Result<size_t> MessageQueue::peek(const Receiver& receiver) {
  auto state = state_.lock();
  for (long place = 0; TypedMessage & message : state->messages) {
    if (place++ != receiver.type) continue;
    if (message.text.size() <= receiver.capacity) return receiver.copy_out(message);
    return Error(receiver.flags & MSG_NOERROR ? EINVAL : E2BIG);
  }
  return Error(ENOMSG);
}

Result<> MessageQueue::configure(const Credentials& caller, const msqid64_ds& wanted) {
  if (std::cmp_greater(wanted.msg_qbytes, usual_queue_bytes.get()) && !caller.can(CAP_SYS_RESOURCE))
    return Error(EPERM);
  TRY(change_owner(caller, wanted.msg_perm));
  state_.lock()->status.msg_qbytes = wanted.msg_qbytes;
  drained_.wake_all();
  return {};
}

msqid64_ds MessageQueue::status() {
  msqid64_ds current = state_.read([](const State& state) { return state.status; });
  current.msg_perm = permissions(), current.msg_ctime = change_time();
  for (int* pid : {&current.msg_lspid, &current.msg_lrpid}) *pid = id_for_caller(*pid);
  return current;
}

// MSG_INFO puts the numbers of queues, messages and bytes in three fields that Linux never used.
Result<long> report_limits(u64 address, bool with_usage) {
  msginfo info;
  zero_bytes(&info, sizeof info);
  info.msgmax = static_cast<int>(largest_message.get());
  info.msgmnb = static_cast<int>(usual_queue_bytes.get());
  info.msgmni = static_cast<int>(message_queue_limits.objects.get());
  info.msgssz = MSGSSZ, info.msgseg = MSGSEG;
  if (!with_usage) info.msgpool = MSGPOOL, info.msgmap = MSGMAP, info.msgtql = MSGTQL;
  return TRY(queues.own())->summarize(info, address, [&](MessageQueue& queue) {
    if (!with_usage) return;
    msqid64_ds status = queue.status();
    info.msgpool++;
    info.msgmap = std::min<u64>(info.msgmap + status.msg_qnum, __INT_MAX__);
    info.msgtql = std::min<u64>(info.msgtql + status.msg_cbytes, __INT_MAX__);
  });
}

}  // namespace

Result<> print_message_queues(TextSink& text) {
  text.append(
      "       key      msqid perms      cbytes       qnum lspid lrpid   uid   gid  cuid  cgid"
      "      stime      rtime      ctime\n");
  TRY(queues.own())->for_each([&](MessageQueue& queue) {
    msqid64_ds status = queue.status();
    queue.print_name(text, status.msg_perm);
    text.print("  %10lu %10lu %5u %5u", status.msg_cbytes, status.msg_qnum, status.msg_lspid,
               status.msg_lrpid);
    queue.print_owners(text);
    text.print(" %10ld %10ld %10ld\n", status.msg_stime, status.msg_rtime, status.msg_ctime);
  });
  return {};
}

REPEATABLE_SYSCALL(msgget, int key, int flags) {
  return TRY(queues.own())->get(task.credentials(), key, flags, 0);
}

REPEATABLE_SYSCALL(msgsnd, int id, UserIn<long> from, size_t size, int flags) {
  long type = TRY(from.load());
  if (std::cmp_greater(size, largest_message.get()) || id < 0 || type < 1) return Error(EINVAL);
  TypedMessage* message = TRY(or_no_memory(new TypedMessage{.type = type}));
  AtExit discard([&] { delete message; });
  if (size) message->text = TRY(HeapArray<u8>::create(size));
  TRY(UserIn<u8>((from + 1).address()).read(message->text.data(), size));

  auto queue = TRY(TRY(queues.own())->acquire_for(task.credentials(), id, IpcObject::kWrite));
  TRY(queue->send(message, flags, task.process().pid()));
  discard.dismiss();
  return 0;
}

SYSCALL(msgrcv, int id, UserOut<long> to, long capacity, long type, int flags) {
  if (capacity < 0) return Error(EINVAL);
  if (flags & MSG_COPY && (flags & (MSG_EXCEPT | IPC_NOWAIT)) != IPC_NOWAIT) return Error(EINVAL);
  if (flags & MSG_COPY && capacity > 0 && id >= 0) TRY(UserIn<u8>(to.address()).load());
  auto queue = TRY(TRY(queues.own())->acquire_for(task.credentials(), id, IpcObject::kRead));
  Receiver receiver(to, capacity, type, flags);
  return flags & MSG_COPY ? queue->peek(receiver) : queue->receive(receiver);
}

SYSCALL(msgctl, int id, int command, UserInOut<msqid64_ds> status) {
  if (id < 0) return Error(EINVAL);
  const Credentials& caller = task.credentials();
  IpcTable<MessageQueue>& table = *TRY(queues.own());
  switch (command) {
    case IPC_INFO:
    case MSG_INFO: return report_limits(status.address(), command == MSG_INFO);
    case MSG_STAT: return table.report_at(id, caller, IpcObject::kRead, status);
    case MSG_STAT_ANY: return table.report_at(id, caller, 0, status);
    case IPC_STAT:
      return zero_or_error(
          status.store(TRY(table.acquire_for(caller, id, IpcObject::kRead))->status()));
    case IPC_RMID: return zero_or_error(table.remove(caller, *TRY(table.find(id))));
    case IPC_SET: {
      msqid64_ds wanted = TRY(status.load());
      return zero_or_error(TRY(table.find(id))->configure(caller, wanted));
    }
  }
  return Error(EINVAL);
}
