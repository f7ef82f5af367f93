// poll and select.
//
// The first look at the files only borrows them. If one is ready, or the caller will not wait, the
// call has written nothing. Otherwise it looks again, this time listening to each, and sleeps.
#include "kernel/ipc/poll/poll.hh"

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/mem/scratch_array.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr size_t kFilesBetweenSafePoints = 512;

// One call's entries in the wait queues of its files.
class PollTable final : Poller, Pinned {
 public:
  ~PollTable() {
    for (size_t count = 1; watches_; count++) {
      delete std::exchange(watches_, watches_->next);
      if (count % kFilesBetweenSafePoints == 0) yield_point();
    }
  }

  // Repeats `scan` until it counts some files that are ready. Zero if the deadline comes first.
  // The scan is given a function that polls a file for some events.
  static Result<long> run(Nanoseconds deadline, auto scan) {
    long ready = TRY(scan([](File& file, u32 events) { return file.poll(nullptr) & events; }));
    return ready || deadline == kAtOnce ? ready : listen(deadline, scan);
  }

 private:
  [[gnu::noinline, gnu::flatten]] static Result<long> listen(Nanoseconds deadline, auto scan) {
    PollTable table;
    return table.wait(deadline, [&] {
      return scan([&](File& file, u32 events) { return table.poll(file, events); });
    });
  }

  u32 poll(File& file, u32 events) {
    wanted = events;
    polled_ = &file;
    u32 ready = file.poll(listening_ ? this : nullptr) & events;
    if (ready) listening_ = false;  // the call will not sleep
    return ready;
  }

  Result<long> wait(Nanoseconds deadline, auto scan) {
    bool expired = false;
    for (listening_ = true;; listening_ = false) {
      woken_.store(false);
      if (long ready = TRY(scan()); ready || expired) return ready;
      if (out_of_memory_) return Error(ENOMEM);
      Result<> slept = sleep(deadline);
      if (slept.error() == ETIMEDOUT) return 0;
      if (!slept) return Error(ERESTARTNOHAND);
      expired = deadline != kForever && monotonic_now() >= deadline;
    }
  }

  [[gnu::noinline]] Result<> sleep(Nanoseconds deadline) {
    return sleep_for_condition([&] { return woken_.load(); }, deadline, Interrupt::kAnySignal);
  }

  struct Watch final : WaitQueue::Listener, SlabAllocated<Watch> {
    Watch(PollTable& table, WaitQueue& queue, Ref<File> file)
        : table(table),
          queue(queue),
          file(std::move(file)),
          next(table.watches_),
          wanted(table.wanted) {
      queue.add(*this);
    }
    ~Watch() { queue.remove(*this); }
    bool notify(u32 events) override {
      if ((events & wanted) && !table.woken_.exchange(true)) wake(table.task_);
      return false;
    }

    PollTable& table;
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

[[gnu::flatten, gnu::noinline]] Result<long> poll_files(Task& task, UserInOut<pollfd> address,
                                                        unsigned count, Nanoseconds deadline) {
  if (count > task.process().limit(RLIMIT_NOFILE)) return Error(EINVAL);
  ScratchArray<pollfd, 128> scratch;
  std::span<pollfd> requests = TRY(scratch.take(count));
  TRY(address.read(requests.data(), count));

  long ready = TRY(PollTable::run(deadline, [&task, requests](auto poll) -> Result<long> {
    long found = 0;
    for (std::span rest = requests;; yield_point()) {
      std::span batch = rest.first(std::min(rest.size(), kFilesBetweenSafePoints));
      for (pollfd& request : batch) {
        Result<Borrowed<File>> file = task.fds().get(request.fd);
        u32 wanted = static_cast<u16>(request.events) | kAlwaysReported;
        request.revents = file ? poll(**file, wanted) : request.fd < 0 ? 0 : POLLNVAL;
        found += request.revents != 0;
      }
      if ((rest = rest.subspan(batch.size())).empty()) break;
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

// Programs pass limits far beyond the size of their sets. Linux stops at the end of its table.
[[gnu::noinline]] int within_table(Task& task, int limit) {
  int end = __FD_SETSIZE;
  while (auto fd = end < limit ? task.fds().next_open(end) : std::nullopt) {
    end = round_up(*fd + 1, 64);
    yield_point();
  }
  return std::min(limit, end);
}

// Runs visit(set) for the three sets, with no loop left in the code.
Result<> for_each_set(auto visit) {
  TRY(visit(0));
  TRY(visit(1));
  return visit(2);
}

[[gnu::flatten, gnu::noinline]] Result<long> select_files(Task& task, int limit,
                                                          const FdSets& addresses,
                                                          Nanoseconds deadline) {
  constexpr u32 kReadable = kInputReady | POLLRDBAND | POLLHUP | POLLERR;
  constexpr u32 kWritable = kOutputReady | POLLWRBAND | POLLERR;
  if (limit < 0) return Error(EINVAL);
  if (limit > __FD_SETSIZE) limit = within_table(task, limit);

  // A set that was not given has no storage.
  size_t words = round_up(limit, 64) / 64;
  ScratchArray<u64, 6 * __FD_SETSIZE / 64> scratch;
  u64* storage = TRY(scratch.take(6 * words)).data();
  std::array<u64*, 3> sets{};  // what is asked, and then what is found
  TRY(for_each_set([&](size_t set) -> Result<> {
    if (!addresses[set]) return {};
    TRY(addresses[set].read(sets[set] = storage + 2 * set * words, words));
    if (limit % 64) sets[set][words - 1] &= (u64{1} << limit % 64) - 1;
    return {};
  }));

  long ready = TRY(PollTable::run(deadline, [&task, sets, words](auto poll) -> Result<long> {
    long count = 0;
    for (size_t word = 0; word < words; word++) {
      if (word && word % (kFilesBetweenSafePoints / 64) == 0) yield_point();
      auto begin = [&](u64* set) { return set ? (set[words + word] = 0, set[word]) : 0; };
      u64 input = begin(sets[0]), output = begin(sets[1]), urgent = begin(sets[2]);
      for (unsigned bit : SetBits(input | output | urgent)) {
        u64 mask = u64{1} << bit;
        // A file opened with O_PATH is ready for everything.
        Borrowed<File> file = TRY(task.fds().get_any(word * 64 + bit));
        u32 events = poll(*file, (input & mask ? kReadable : 0) | (output & mask ? kWritable : 0) |
                                     (urgent & mask ? POLLPRI : 0));
        if (urgent & mask && file->flags() & O_PATH) events |= POLLPRI;
        if (!events) continue;
        if (events & kReadable && input & mask) sets[0][words + word] |= mask, count++;
        if (events & kWritable && output & mask) sets[1][words + word] |= mask, count++;
        if (events & POLLPRI) sets[2][words + word] |= mask, count++;
      }
    }
    return count;
  }));
  TRY(for_each_set([&](size_t set) {
    return sets[set] ? addresses[set].write(sets[set] + words, words) : Result<>();
  }));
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

[[gnu::noinline]] Result<> use_mask(Task& task, UserIn<SignalSet> mask, size_t size) {
  if (size != sizeof(SignalSet)) return Error(EINVAL);
  use_mask_for_this_call(task, TRY(mask.load()));
  return {};
}

[[gnu::flatten]] REPEATABLE_SYSCALL(poll, u64 requests, unsigned count, int timeout) {
  return poll_resumably(task,
                        {poll_resumably, deadline_from_milliseconds(timeout), {requests, count}});
}

[[gnu::flatten]] REPEATABLE_SYSCALL(ppoll, UserInOut<pollfd> requests, unsigned count,
                                    UserInOut<timespec> timeout, UserIn<SignalSet> mask,
                                    size_t mask_size) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  TRY(use_mask_if_given(task, mask, mask_size));
  return leave_time(poll_files(task, requests, count, deadline), timeout, deadline, to_timespec);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(select, int limit, UserInOut<u64> readable,
                                    UserInOut<u64> writable, UserInOut<u64> exceptional,
                                    UserInOut<timeval> timeout) {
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

[[gnu::flatten]] REPEATABLE_SYSCALL(pselect6, int limit, UserInOut<u64> readable,
                                    UserInOut<u64> writable, UserInOut<u64> exceptional,
                                    UserInOut<timespec> timeout, UserIn<MaskArgument> mask) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  if (mask) {
    auto [address, size] = TRY(mask.load());
    TRY(use_mask_if_given(task, UserIn<SignalSet>(address), size));
  }
  Result<long> ready = select_files(task, limit, {readable, writable, exceptional}, deadline);
  return leave_time(ready, timeout, deadline, to_timespec);
}
