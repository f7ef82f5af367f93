// userfaultfd: a descriptor through which a program hears of faults on missing pages of anonymous
// memory, and supplies those pages.
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/user_memory.hh"
#include "vm/userfault/fault_queue.hh"
#include "vm/userfault/watched_pages.hh"

namespace {

constexpr u64 request_set(auto... requests) { return (... | (u64{1} << requests)); }
constexpr u64 kGeneralRequests = request_set(_UFFDIO_API, _UFFDIO_REGISTER, _UFFDIO_UNREGISTER),
              kRangeRequests = request_set(_UFFDIO_WAKE, _UFFDIO_COPY, _UFFDIO_ZEROPAGE);

Result<Range> pages_of(uffdio_range given) {
  Range range = TRY(page_range(given.start, given.len, EINVAL));
  if (given.len % kPageSize || range.empty() || range.end > kUserPages.end) return Error(EINVAL);
  return range;
}

Result<> check_watchable(Coverage found) {
  if (found.of_files)
    return UNIMPLEMENTED(EINVAL, "ioctl", "userfaultfd for shared memory and files");
  return found.mapped ? Result<>() : Error(EINVAL);
}

class UserfaultFile final : public File, public SlabAllocated<UserfaultFile> {
 public:
  UserfaultFile(Ref<FaultQueue> queue, int flags)
      : File(O_RDONLY | (flags & O_NONBLOCK), LastClose::kObserved), queue_(std::move(queue)) {}

  Identity identity() const override { return {"anon_inode:[userfaultfd]"}; }
  void print_details(TextSink& text) override {
    queue_->print_counts(text);
    text.print("API:\t%llx:%lx:%lx\n", UFFD_API, queue_->features.load(),
               kGeneralRequests | kRangeRequests);
  }
  Result<u64> seek(i64, int) override { return 0; }

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) override {
    if (!is_agreed_ || to.remaining() < sizeof(uffd_msg)) return Error(EINVAL);
    for (Blocking blocking(*this, to);;) {
      if (size_t count = queue_->has_unread() ? TRY(queue_->report(to)) : 0)
        return count * sizeof(uffd_msg);
      TRY(blocking.until(queue_->arrivals, [this] { return queue_->has_unread(); }));
    }
  }

  // A fault may be withdrawn between a poll and a read, so as on Linux one that would block is an
  // error.
  u32 poll(Poller* poller) override {
    if (poller) poller->watch(queue_->arrivals);
    return !is_agreed_ || !nonblocking() ? POLLERR : queue_->has_unread() ? POLLIN : 0;
  }

  Result<long> ioctl(u32 request, u64 argument) override {
    if (request == UFFDIO_API) return zero_or_error(agree(UserInOut<uffdio_api>(argument)));
    if (!is_agreed_) return Error(EINVAL);
    Ref<File> held = TRY(hold());
    switch (request) {
      case UFFDIO_REGISTER: return zero_or_error(watch(argument));
      case UFFDIO_UNREGISTER: return zero_or_error(unwatch(TRY(load_range(argument))));
      case UFFDIO_WAKE: return queue_->wake(TRY(load_range(argument))), 0;
      case UFFDIO_COPY: return zero_or_error(copy(argument));
      case UFFDIO_ZEROPAGE: return zero_or_error(zero(argument));
      default: return Error(EINVAL);
    }
  }

 private:
  static Result<Range> load_range(u64 argument) {
    return pages_of(TRY(UserIn<uffdio_range>(argument).load()));
  }

  void closed() override { queue_->close(); }

  Result<> agree(UserInOut<uffdio_api> place) {
    uffdio_api asked = TRY(place.load());
    bool is_known = asked.api == UFFD_API, has_all = !(asked.features & ~FaultQueue::kFeatures);
    if (is_known && has_all && !is_agreed_) {
      TRY(place.store({UFFD_API, FaultQueue::kFeatures, kGeneralRequests}));
      if (is_agreed_.exchange(true)) return Error(EINVAL);
      queue_->features = asked.features;
      return {};
    }
    TRY(place.store({}));
    if (has_all) return Error(EINVAL);
    return UNIMPLEMENTED(EINVAL, "ioctl", "features of userfaultfd but SIGBUS and THREAD_ID");
  }

  Result<> watch(u64 argument) {
    uffdio_register asked = TRY(UserIn<uffdio_register>(argument).load());
    if (asked.mode & (UFFDIO_REGISTER_MODE_WP | UFFDIO_REGISTER_MODE_MINOR))
      return UNIMPLEMENTED(EINVAL, "ioctl", "userfaultfd for write protection and minor faults");
    if (asked.mode != UFFDIO_REGISTER_MODE_MISSING) return Error(EINVAL);
    Range range = TRY(pages_of(asked.range));
    Ref<AddressSpace> space = TRY(or_no_memory(queue_->space()));
    Coverage found = survey_watching(*space, range, queue_.get());
    TRY(check_watchable(found));
    if (found.watched_by_others) return Error(EBUSY);
    TRY(with_retry(
        [&]() -> Result<> { return watch_pages(*space, range, TRY(queue_->number_in(*space))); }));
    return UserOut<u64>(argument + offsetof(uffdio_register, ioctls)).store(kRangeRequests);
  }

  Result<> unwatch(Range range) {
    Ref<AddressSpace> space = TRY(or_no_memory(queue_->space()));
    Coverage found = survey_watching(*space, range, queue_.get());
    TRY(check_watchable(found));
    if (found.watched_by_others)
      return UNIMPLEMENTED(EINVAL, "ioctl", "unregistering the range of another userfaultfd");
    space->await_fork();
    TRY(with_retry([&] { return space->unwatch(range); }));
    queue_->wake(range);
    return {};
  }

  Result<> copy(u64 argument) {
    uffdio_copy asked = TRY(UserIn<uffdio_copy>(argument).load());
    Range range = TRY(pages_of({asked.dst, asked.len}));
    if (!is_user_range(asked.src, asked.len) || asked.mode & ~UFFDIO_COPY_MODE_DONTWAKE)
      return Error(EINVAL);
    return supply(range, UserIn<u8>(asked.src), !asked.mode,
                  UserOut<i64>(argument + offsetof(uffdio_copy, copy)));
  }

  Result<> zero(u64 argument) {
    uffdio_zeropage asked = TRY(UserIn<uffdio_zeropage>(argument).load());
    Range range = TRY(pages_of(asked.range));
    if (asked.mode & ~UFFDIO_ZEROPAGE_MODE_DONTWAKE) return Error(EINVAL);
    return supply(range, std::nullopt, !asked.mode,
                  UserOut<i64>(argument + offsetof(uffdio_zeropage, zeropage)));
  }

  // `outcome` gets the number of bytes, or else the error. EAGAIN if that is only a part.
  Result<> supply(Range range, std::optional<UserIn<u8>> source, bool wakes, UserOut<i64> outcome) {
    Ref<AddressSpace> space = queue_->space();
    if (!space) return Error(ESRCH);
    u64 done = 0;
    auto is_watched = [&] {
      return survey_watching(*space, range, nullptr).watched == range.size();
    };
    Result<> supplied = range.size() == 1 || is_watched()
                            ? supply_pages(*space, range, source, done)
                            : Error(ENOENT);
    if (supplied.error() == EFAULT && !is_watched()) supplied = Error(ENOENT);
    if (wakes && done) queue_->wake({range.first, range.first + done});
    TRY(outcome.store(done ? static_cast<i64>(done * kPageSize) : -supplied.error()));
    return done && !supplied ? Error(EAGAIN) : supplied;
  }

  const Ref<FaultQueue> queue_;
  std::atomic<bool> is_agreed_ = false;  // on the features
};

}  // namespace

// Holding up a copy in the kernel widens its races, so Linux keeps that for the privileged.
REPEATABLE_SYSCALL(userfaultfd, int flags) {
  bool is_for_user_mode_only = flags & UFFD_USER_MODE_ONLY;
  if (!is_for_user_mode_only && !task.credentials().can(CAP_SYS_PTRACE)) return Error(EPERM);
  if (flags & ~(O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)) return Error(EINVAL);
  auto queue = TRY(make_ref<FaultQueue>(*TRY(task.space().weak_self()), is_for_user_mode_only));
  return task.fds().add(TRY(make_ref<UserfaultFile>(std::move(queue), flags)), flags & O_CLOEXEC);
}
