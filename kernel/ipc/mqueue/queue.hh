// A POSIX message queue. A message goes straight to a receiver that waits, and room straight to a
// sender that does.
#pragma once

#include <linux/mqueue.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/handoff.hh"
#include "kernel/task/task.hh"

// The most that an ordinary user may ask for, which /proc/sys reports. They are Linux's defaults.
inline constexpr u32 kMostQueues = 256, kUsualQueueLength = 10, kUsualMessageSize = 8192;

struct QueuedMessage : SlabAllocated<QueuedMessage> {
  unsigned priority;
  HeapArray<u8> text;
  ListLink<QueuedMessage> link;
};

struct QueueCapacity {
  // As Linux reckons it.
  u64 cost() const {
    constexpr long kHeader = 48;
    return count * (size + kHeader) + std::min<long>(count, MQ_PRIO_MAX) * kHeader;
  }

  long count, size;
};
// As on Linux, the default is also the most that an ordinary user may ask for.
inline constexpr QueueCapacity kUsualCapacity = {kUsualQueueLength, kUsualMessageSize},
                               kLargestCapacity = {65536, kMaxAllocation};

// Who has asked to hear that an empty queue has received a message.
struct Notification {
  Ref<Process> process;
  const File* file = nullptr;
  int signal = 0;
  sigval_t value{};
};

// A sender with its message, or a receiver that wants one.
struct QueueWaiter : HandoffWaiter {
  QueuedMessage* message = nullptr;
  u8 rank = current_thread().rank;  // real-time waiters are served first
  ListLink<QueueWaiter> link;
};

class PosixQueue final : public Inode, public SlabAllocated<PosixQueue> {
 public:
  PosixQueue(const InodeAttributes& attributes, QueueCapacity capacity)
      : Inode(attributes), capacity(capacity) {}
  Result<Ref<File>> open(int flags) override;

  // Counts the queue against its creator's RLIMIT_MSGQUEUE, for as long as it is named or open.
  Result<> charge(Task& creator);
  void refund();

  long length() const { return length_.load(); }
  // With no deadline these do not wait. The first takes the message over if it succeeds.
  Result<> send(QueuedMessage* message, std::optional<Deadline> deadline);
  // The oldest of the highest priority. It stays in the queue if it cannot be copied out.
  Result<size_t> receive(std::optional<Deadline> deadline, UserOut<u8> text,
                         UserOut<unsigned> priority);

  Result<> request_notification(Notification notification);
  void cancel_notification(auto matches) {
    auto state = state_.lock();
    if (matches(state->notification)) state->notification = {};
  }
  void print_status(TextSink& text);

  const QueueCapacity capacity;
  WaitQueue filled, drained;  // for pollers
  std::atomic<int> open_files = 0;
  ListLink<PosixQueue> charge_link;

 private:
  using Waiters = List<QueueWaiter, &QueueWaiter::link>;
  struct State {
    List<QueuedMessage, &QueuedMessage::link> messages;
    Waiters senders, receivers;
    Notification notification;
  };

  ~PosixQueue() override;
  bool is_in_use();
  static QueueWaiter* take_first_alive(Waiters& waiters);
  void deliver(State& state, QueuedMessage* message, bool at_front = false);
  Result<> wait(QueueWaiter& waiter, Waiters State::* waiters, Deadline deadline);

  Guarded<State> state_;
  std::atomic<long> length_ = 0;
  std::optional<u32> payer_;
};
