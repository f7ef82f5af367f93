// A POSIX message queue. A message goes straight to a receiver that waits, and room straight to a
// sender that does.
#pragma once

#include <linux/mqueue.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/handoff.hh"
#include "kernel/lib/setting.hh"
#include "kernel/task/task.hh"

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
inline constexpr QueueCapacity kLargestCapacity = {65536, kMaxAllocation};

// The settings of /proc/sys/fs/mqueue, at Linux's defaults. The first three bind ordinary users.
inline constinit Setting most_queues(256, 0, INT32_MAX);
inline constinit Setting longest_queue(10, 1, kLargestCapacity.count);
inline constinit Setting largest_queued_message(8192, 128, kLargestCapacity.size);
inline constinit Setting usual_queue_length(10, 1, kLargestCapacity.count);
inline constinit Setting usual_queued_message(8192, 128, kLargestCapacity.size);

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
