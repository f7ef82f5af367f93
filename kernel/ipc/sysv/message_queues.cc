// System V message queues.
#include <linux/msg.h>

#include "kernel/ipc/sysv/object.hh"
#include "kernel/proc/syscall.hh"

namespace {

struct TypedMessage : SlabAllocated<TypedMessage> {
  long type;
  HeapArray<u8> text;
  ListLink<TypedMessage> link;
};

class MessageQueue final : public Refcounted, public IpcObject, public SlabAllocated<MessageQueue> {
 public:
  static Result<Ref<MessageQueue>> create(size_t) { return make_ref<MessageQueue>(); }
  MessageQueue() : Refcounted(Mode::kScalable) {}

  static size_t size() { return 0; }
  void after_removal();

  // Takes the message over, if it succeeds.
  Result<> send(TypedMessage* message, int flags, int pid);
  Result<TypedMessage*> receive(long type, size_t capacity, int flags, int pid);
  Result<> control(const Credentials& caller, int command, UserInOut<msqid64_ds> user_status);
  msqid64_ds status();

 private:
  struct State {
    TypedMessage* choose(long type, int flags) const;

    List<TypedMessage, &TypedMessage::link> messages;
    msqid64_ds status = {.msg_qbytes = MSGMNB};
  };

  ~MessageQueue() override {
    while (TypedMessage* message = state_.lock()->messages.pop_front()) delete message;
  }
  // Repeats `attempt` until it stops failing with `would_block`.
  Result<> persist(int flags, int would_block, auto attempt);

  Guarded<State> state_;
  WaitQueue changed_;
};

constinit IpcTable<MessageQueue> queues;

void MessageQueue::after_removal() {
  queues.erase(*this);
  changed_.wake_all();
}

Result<> MessageQueue::persist(int flags, int would_block, auto attempt) {
  Result<> outcome;
  auto finished = [&] {
    outcome = removed() ? Error(EIDRM) : attempt(*state_.lock());
    return outcome.error() != would_block || (flags & IPC_NOWAIT);
  };
  if (!finished() && !changed_.wait(finished)) return Error(ERESTARTNOHAND);
  if (outcome) changed_.wake_all();
  return outcome;
}

Result<> MessageQueue::send(TypedMessage* message, int flags, int pid) {
  return persist(flags, EAGAIN, [&](State& state) -> Result<> {
    msqid64_ds& status = state.status;
    u64 bytes = status.msg_cbytes + message->text.size();
    if (bytes > status.msg_qbytes || status.msg_qnum >= status.msg_qbytes) return Error(EAGAIN);
    state.messages.push_back(message);
    status.msg_cbytes = bytes, status.msg_qnum++;
    status.msg_lspid = pid, status.msg_stime = seconds_now();
    return {};
  });
}

// A positive type asks for that type, and a negative one for the lowest up to its magnitude.
TypedMessage* MessageQueue::State::choose(long type, int flags) const {
  TypedMessage* lowest = nullptr;
  for (TypedMessage& message : messages) {
    if (type == 0 || (type > 0 && (message.type == type) == !(flags & MSG_EXCEPT))) return &message;
    if (type < 0 && -message.type >= type && (!lowest || message.type < lowest->type))
      lowest = &message;
  }
  return lowest;
}

Result<TypedMessage*> MessageQueue::receive(long type, size_t capacity, int flags, int pid) {
  TypedMessage* message = nullptr;
  TRY(persist(flags, ENOMSG, [&](State& state) -> Result<> {
    message = state.choose(type, flags);
    if (!message) return Error(ENOMSG);
    if (message->text.size() > capacity && !(flags & MSG_NOERROR)) return Error(E2BIG);
    state.messages.remove(message);
    msqid64_ds& status = state.status;
    status.msg_cbytes -= message->text.size(), status.msg_qnum--;
    status.msg_lrpid = pid, status.msg_rtime = seconds_now();
    return {};
  }));
  return message;
}

Result<> MessageQueue::control(const Credentials& caller, int command,
                               UserInOut<msqid64_ds> user_status) {
  switch (command) {
    case IPC_RMID: return queues.remove(caller, *this);
    case IPC_SET: {
      msqid64_ds wanted = TRY(user_status.load());
      if (wanted.msg_qbytes > MSGMNB && !caller.privileged()) return Error(EPERM);
      TRY(change_owner(caller, wanted.msg_perm));
      state_.lock()->status.msg_qbytes = wanted.msg_qbytes;
      changed_.wake_all();
      return {};
    }
    case IPC_STAT: TRY(check_access(caller, kRead)); return user_status.store(status());
  }
  return Error(EINVAL);
}

msqid64_ds MessageQueue::status() {
  msqid64_ds current = state_.lock()->status;
  current.msg_perm = permissions_, current.msg_ctime = change_time_;
  return current;
}

// MSG_INFO puts the numbers of queues, messages and bytes in three fields that Linux never used.
Result<long> report_limits(u64 address, bool with_usage) {
  msginfo info;
  zero_bytes(&info, sizeof info);
  info.msgmax = MSGMAX, info.msgmnb = MSGMNB, info.msgmni = queues.kCapacity;
  return queues.summarize(info, address, [&](MessageQueue& queue) {
    if (!with_usage) return;
    msqid64_ds status = queue.status();
    info.msgpool++;
    info.msgmap = std::min<u64>(info.msgmap + status.msg_qnum, __INT_MAX__);
    info.msgtql = std::min<u64>(info.msgtql + status.msg_cbytes, __INT_MAX__);
  });
}

}  // namespace

REPEATABLE_SYSCALL(msgget, int key, int flags) {
  return queues.get(task.credentials(), key, flags, 0);
}

REPEATABLE_SYSCALL(msgsnd, int id, UserIn<long> from, size_t size, int flags) {
  long type = TRY(from.load());
  if (size > MSGMAX || type < 1) return Error(EINVAL);
  TypedMessage* message = TRY(or_no_memory(new TypedMessage{.type = type}));
  AtExit discard([&] { delete message; });
  if (size) message->text = TRY(HeapArray<u8>::create(size));
  TRY(UserIn<u8>((from + 1).address()).read(message->text.data(), size));

  auto queue = TRY(queues.acquire_for(task.credentials(), id, IpcObject::kWrite));
  TRY(queue->send(message, flags, task.process().pid()));
  discard.dismiss();
  return 0;
}

SYSCALL(msgrcv, int id, UserOut<long> to, long capacity, long type, int flags) {
  if (capacity < 0) return Error(EINVAL);
  if (flags & MSG_COPY) return Error(ENOSYS);
  auto queue = TRY(queues.acquire_for(task.credentials(), id, IpcObject::kRead));
  TypedMessage* message = TRY(queue->receive(type, capacity, flags, task.process().pid()));
  AtExit discard([&] { delete message; });

  size_t size = std::min<size_t>(capacity, message->text.size());
  TRY(to.store(message->type));
  TRY(UserOut<u8>((to + 1).address()).write(message->text.data(), size));
  return size;
}

SYSCALL(msgctl, int id, int command, UserInOut<msqid64_ds> status) {
  const Credentials& caller = task.credentials();
  switch (command) {
    case IPC_INFO:
    case MSG_INFO: return report_limits(status.address(), command == MSG_INFO);
    case MSG_STAT: return queues.report_at(id, caller, IpcObject::kRead, status);
    case MSG_STAT_ANY: return queues.report_at(id, caller, 0, status);
    default: return zero_or_error(TRY(queues.find(id))->control(caller, command, status));
  }
}
