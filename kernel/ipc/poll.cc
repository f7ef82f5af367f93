// poll and select.
//
// The first look at the files only borrows them. If one is ready, or the caller will not wait, the
// call has written nothing. Otherwise it looks again, this time listening to each, and sleeps.
#include "kernel/ipc/poll.hh"

#include "kernel/ipc/blocking.hh"
#include "kernel/ipc/timeout.hh"
#include "kernel/proc/signal.hh"
#include "kernel/proc/syscall.hh"

namespace {

// One call's interest in its files.
class Vigil final : Poller, Pinned {
 public:
  ~Vigil() {
    while (watches_) delete std::exchange(watches_, watches_->next);
  }

  u32 poll(File& file, u32 events) {
    wanted = events;
    polled_ = &file;
    u32 ready = file.poll(listening_ ? this : nullptr) & events;
    if (ready) listening_ = false;  // the call will not sleep
    return ready;
  }

  // Repeats `scan` until it counts some files that are ready. Zero if the deadline comes first.
  Result<long> keep(Nanoseconds deadline, auto scan) {
    long ready = TRY(scan());
    if (ready || deadline == kAtOnce) return ready;
    for (listening_ = true;; listening_ = false) {
      woken_.store(false);
      if ((ready = TRY(scan()))) return ready;
      if (out_of_memory_) return Error(ENOMEM);
      Result<> slept =
          sleep_for_condition([&] { return woken_.load(); }, deadline, Interrupt::kAnySignal);
      if (slept.error() == ETIMEDOUT) return 0;
      if (!slept) return Error(ERESTARTNOHAND);
      if (deadline != kForever && monotonic_now() >= deadline) return listening_ = false, scan();
    }
  }

 private:
  struct Watch final : WaitQueue::Listener, SlabAllocated<Watch> {
    Watch(Vigil& vigil, WaitQueue& queue, Ref<File> file)
        : vigil(vigil),
          queue(queue),
          file(std::move(file)),
          next(vigil.watches_),
          wanted(vigil.wanted) {
      queue.add(*this);
    }
    ~Watch() { queue.remove(*this); }
    bool notify(u32 events) override {
      if ((events & wanted) && !vigil.woken_.exchange(true)) wake(vigil.task_);
      return false;
    }

    Vigil& vigil;
    WaitQueue& queue;
    Ref<File> file;
    Watch* next;
    u32 wanted;
  };

  void watch(WaitQueue& queue) override {
    Result<Ref<File>> file = polled_->hold();
    if (!file) {
      woken_.store(true);  // the next scan will find it closed
    } else if (auto* watch = new Watch(*this, queue, file.take())) {
      watches_ = watch;
    } else {
      out_of_memory_ = true;
    }
  }

  Task& task_ = current_task();
  File* polled_ = nullptr;
  Watch* watches_ = nullptr;
  bool listening_ = false, out_of_memory_ = false;
  std::atomic<bool> woken_ = false;
};

// An array that is on the stack if it is short.
template <class T, size_t kFew>
class Scratch : Pinned {
 public:
  Result<std::span<T>> take(size_t count) {
    if (count <= kFew) return std::span(few_, count);
    many_ = TRY(HeapArray<T>::create(count));
    return std::span(many_.data(), count);
  }

 private:
  T few_[kFew];
  HeapArray<T> many_;
};

Result<long> poll_files(Task& task, UserInOut<pollfd> address, unsigned count,
                        Nanoseconds deadline) {
  if (count > task.process().limit(RLIMIT_NOFILE)) return Error(EINVAL);
  Scratch<pollfd, 128> scratch;
  std::span<pollfd> requests = TRY(scratch.take(count));
  TRY(address.read(requests.data(), count));

  Vigil vigil;
  long ready = TRY(vigil.keep(deadline, [&]() -> Result<long> {
    long found = 0;
    for (pollfd& request : requests) {
      Result<Borrowed<File>> file = task.fds().get(request.fd);
      u32 wanted = static_cast<u16>(request.events) | kAlwaysReported;
      request.revents = file ? vigil.poll(**file, wanted) : request.fd < 0 ? 0 : POLLNVAL;
      found += request.revents != 0;
    }
    return found;
  }));
  TRY(address.write(requests.data(), count));
  return ready;
}

// A stopped and continued poll goes on with its old deadline.
Result<long> poll_resumably(Task& task, const Restart& call) {
  UserInOut<pollfd> requests(call.arguments[0]);
  Result<long> ready = poll_files(task, requests, call.arguments[1], call.deadline);
  if (ready.error() != ERESTARTNOHAND) return ready;
  task.signals.restart = call;
  return Error(ERESTART_RESTARTBLOCK);
}

using FdSets = std::array<UserInOut<u64>, 3>;

Result<long> select_files(Task& task, int limit, const FdSets& addresses, Nanoseconds deadline) {
  static constexpr std::array<u32, 3> kEventsOfSet = {kInputReady | POLLRDBAND | POLLHUP | POLLERR,
                                                      kOutputReady | POLLWRBAND | POLLERR, POLLPRI};
  if (limit < 0) return Error(EINVAL);
  // Programs pass limits far beyond the size of their sets. Linux stops at the end of its table.
  if (limit > __FD_SETSIZE) {
    int end = __FD_SETSIZE;
    while (auto fd = end < limit ? task.fds().next_open(end) : std::nullopt)
      end = round_up(*fd + 1, 64);
    limit = std::min(limit, end);
  }

  size_t words = round_up(limit, 64) / 64;
  Scratch<u64, 6 * __FD_SETSIZE / 64> scratch;
  std::span<u64> storage = TRY(scratch.take(6 * words));
  auto asked = [&](size_t set) { return storage.data() + set * words; };
  auto found = [&](size_t set) { return storage.data() + (3 + set) * words; };
  for (size_t set = 0; set < 3; set++) {
    addresses[set] ? TRY(addresses[set].read(asked(set), words))
                   : void(std::fill_n(asked(set), words, 0));
    if (limit % 64) asked(set)[words - 1] &= (u64{1} << limit % 64) - 1;
  }

  Vigil vigil;
  long ready = TRY(vigil.keep(deadline, [&]() -> Result<long> {
    long count = 0;
    for (size_t word = 0; word < words; word++) {
      found(0)[word] = found(1)[word] = found(2)[word] = 0;
      for (unsigned bit : SetBits(asked(0)[word] | asked(1)[word] | asked(2)[word])) {
        auto events_for = [&](size_t set) {
          return asked(set)[word] >> bit & 1 ? kEventsOfSet[set] : 0;
        };
        Borrowed<File> file = TRY(task.fds().get(word * 64 + bit));
        u32 events = vigil.poll(*file, events_for(0) | events_for(1) | events_for(2));
        for (size_t set = 0; events && set < 3; set++) {
          if (events & events_for(set)) found(set)[word] |= u64{1} << bit, count++;
        }
      }
    }
    return count;
  }));
  for (size_t set = 0; set < 3; set++) {
    if (addresses[set]) TRY(addresses[set].write(found(set), words));
  }
  return ready;
}

// Writes back the time that is left, which is also what a restarted call waits for.
template <class Time>
Result<long> leave_time(Result<long> result, UserInOut<Time> timeout, Nanoseconds deadline,
                        Time (*convert)(Nanoseconds)) {
  if (deadline == kAtOnce || deadline == kForever) return result;
  bool stored = static_cast<bool>(timeout.store(convert(time_until(deadline))));
  return !stored && result.error() == ERESTARTNOHAND ? Error(EINTR) : result;
}

struct MaskArgument {
  u64 address;
  size_t size;
};

}  // namespace

Result<> use_mask_if_given(Task& task, UserIn<SignalSet> mask, size_t size) {
  if (!mask) return {};
  if (size != sizeof(SignalSet)) return Error(EINVAL);
  use_mask_for_this_call(task, TRY(mask.load()));
  return {};
}

SYSCALL(poll, u64 requests, unsigned count, int timeout) {
  return poll_resumably(task,
                        {poll_resumably, deadline_from_milliseconds(timeout), {requests, count}});
}

SYSCALL(ppoll, UserInOut<pollfd> requests, unsigned count, UserInOut<timespec> timeout,
        UserIn<SignalSet> mask, size_t mask_size) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  TRY(use_mask_if_given(task, mask, mask_size));
  return leave_time(poll_files(task, requests, count, deadline), timeout, deadline, to_timespec);
}

SYSCALL(select, int limit, UserInOut<u64> readable, UserInOut<u64> writable,
        UserInOut<u64> exceptional, UserInOut<timeval> timeout) {
  Nanoseconds deadline = kForever;
  if (timeout) {
    // Here alone, the microseconds may come to more than a second.
    constexpr long kPerSecond = kSecond / kMicrosecond;
    auto [seconds, microseconds] = TRY(timeout.load());
    if (seconds < 0 || microseconds < 0) return Error(EINVAL);
    timeval time = {later_by(seconds, microseconds / kPerSecond), microseconds % kPerSecond};
    deadline = deadline_after(TRY(to_nanoseconds(time)));
  }
  Result<long> ready = select_files(task, limit, {readable, writable, exceptional}, deadline);
  return leave_time(ready, timeout, deadline, to_timeval);
}

SYSCALL(pselect6, int limit, UserInOut<u64> readable, UserInOut<u64> writable,
        UserInOut<u64> exceptional, UserInOut<timespec> timeout, UserIn<MaskArgument> mask) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  if (mask) {
    auto [address, size] = TRY(mask.load());
    TRY(use_mask_if_given(task, UserIn<SignalSet>(address), size));
  }
  Result<long> ready = select_files(task, limit, {readable, writable, exceptional}, deadline);
  return leave_time(ready, timeout, deadline, to_timespec);
}
