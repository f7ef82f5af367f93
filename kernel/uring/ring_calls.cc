// Making a ring, and entering it.
#include "kernel/ipc/poll/poll.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/ring.hh"

using namespace uring;

namespace {

constexpr u32 kMostSqEntries = 32768, kMostCqEntries = 2 * kMostSqEntries;  // as on Linux

constexpr u32 kSetupFlags = ((IORING_SETUP_DEFER_TASKRUN << 1) - 1) | kSetupNoSqArray;
constexpr u32 kFlagsForOwnMemory = 3 << 14;  // IORING_SETUP_NO_MMAP, and REGISTERED_FD_ONLY

constexpr u32 kFeatures = IORING_FEAT_SINGLE_MMAP | IORING_FEAT_NODROP | IORING_FEAT_SUBMIT_STABLE |
                          IORING_FEAT_RW_CUR_POS | IORING_FEAT_CUR_PERSONALITY |
                          IORING_FEAT_FAST_POLL | IORING_FEAT_POLL_32BITS |
                          IORING_FEAT_SQPOLL_NONFIXED | IORING_FEAT_EXT_ARG |
                          IORING_FEAT_NATIVE_WORKERS | IORING_FEAT_RSRC_TAGS |
                          IORING_FEAT_CQE_SKIP | IORING_FEAT_LINKED_FILE;

Result<> check_flags(const io_uring_params& parameters) {
  auto has = [&](u32 flags) { return (parameters.flags & flags) != 0; };
  if (has(~(kSetupFlags | kFlagsForOwnMemory))) return Error(EINVAL);
  if (has(kFlagsForOwnMemory))
    return UNIMPLEMENTED(EINVAL, "io_uring_setup", "rings in the program's own memory");
  bool cooperates = has(IORING_SETUP_COOP_TASKRUN | IORING_SETUP_DEFER_TASKRUN);
  if (has(IORING_SETUP_SQPOLL) ? cooperates : has(IORING_SETUP_SQ_AFF)) return Error(EINVAL);
  if (has(IORING_SETUP_TASKRUN_FLAG) && !cooperates) return Error(EINVAL);
  if (has(IORING_SETUP_DEFER_TASKRUN) && !has(IORING_SETUP_SINGLE_ISSUER)) return Error(EINVAL);
  if (has(IORING_SETUP_SQ_AFF) && parameters.sq_thread_cpu >= core_count()) return Error(EINVAL);
  return {};
}

Result<> choose_sizes(io_uring_params& parameters, u32 entries) {
  auto round = [&](u32 wanted, u32 most) -> Result<u32> {
    if (wanted == 0 || (wanted > most && !(parameters.flags & IORING_SETUP_CLAMP)))
      return Error(EINVAL);
    return std::bit_ceil(std::min(wanted, most));
  };
  parameters.sq_entries = TRY(round(entries, kMostSqEntries));
  parameters.cq_entries = parameters.flags & IORING_SETUP_CQSIZE
                              ? TRY(round(parameters.cq_entries, kMostCqEntries))
                              : 2 * parameters.sq_entries;
  return parameters.cq_entries < parameters.sq_entries ? Error(EINVAL) : Result<>();
}

// Workers belong to tasks, so all of a task's rings share them anyway.
Result<> check_attachment(Task& task, const io_uring_params& parameters) {
  if (!(parameters.flags & IORING_SETUP_ATTACH_WQ)) return {};
  Result<Borrowed<File>> file = task.fds().get(static_cast<int>(parameters.wq_fd));
  if (!file) return Error(ENXIO);
  RingFile* other = (*file)->as<RingFile>();
  if (!other || (parameters.flags & IORING_SETUP_SQPOLL && !other->ring.has(IORING_SETUP_SQPOLL)))
    return Error(EINVAL);
  return {};
}

Result<> start_polling(Task& task, Ring& ring, const io_uring_params& parameters) {
  u32 idle = parameters.sq_thread_idle;
  auto core =
      ring.has(IORING_SETUP_SQ_AFF) ? std::optional(parameters.sq_thread_cpu) : std::nullopt;
  return ring.start_poller(task, idle ? idle * kMillisecond : kSecond, core);
}

Result<Ref<File>> hold_ring(Task& task, u32 fd, bool is_registered) {
  if (!is_registered) {
    Borrowed<File> file = TRY(task.fds().get_any(static_cast<int>(fd)));
    if (!file->as<RingFile>()) return Error(file->flags() & O_PATH ? EBADF : EOPNOTSUPP);
    return file->hold();
  }
  if (!task.issuer || fd >= task.issuer->rings.size()) return Error(EINVAL);
  return task.issuer->rings[fd] ? Result(task.issuer->rings[fd]) : Error(EBADF);
}

[[gnu::noinline]] Result<u32> leave_to_poller(Ring& ring, u32 count, u32 flags) {
  if (!ring.has_poller) return Error(EOWNERDEAD);
  if (flags & IORING_ENTER_SQ_WAKEUP) ring.poller_alarm.wake_all();
  if (flags & IORING_ENTER_SQ_WAIT)
    static_cast<void>(ring.room_made.wait([&] { return ring.has_room() || !ring.has_poller; }));
  return count;
}

// Reads the mask and the time limit, and gives the deadline.
[[gnu::noinline]] Result<Nanoseconds> prepare_to_wait(Task& task, u32 flags, u64 argument,
                                                      size_t size) {
  io_uring_getevents_arg given = {.sigmask = argument};
  if (flags & IORING_ENTER_EXT_ARG && argument) {
    if (size != sizeof given) return Error(EINVAL);
    given = TRY(UserIn<io_uring_getevents_arg>(argument).load());
    if (given.pad) return Error(EINVAL);
    size = given.sigmask_sz;
  }
  Nanoseconds deadline = given.ts ? deadline_after(TRY(load_duration(given.ts))) : kForever;
  TRY(use_mask_if_given(task, UserIn<SignalSet>(given.sigmask), size));
  return deadline;
}

}  // namespace

REPEATABLE_SYSCALL(io_uring_setup, u32 entries, UserInOut<io_uring_params> given) {
  io_uring_params parameters = TRY(given.load());
  if (std::ranges::any_of(parameters.resv, std::identity())) return Error(EINVAL);
  TRY(check_flags(parameters));
  TRY(choose_sizes(parameters, entries));
  TRY(check_attachment(task, parameters));
  parameters.features = kFeatures;

  Ref<Ring> ring = TRY(Ring::create(parameters));
  Ref<RingFile> file = TRY(make_ref<RingFile>(TRY(make_ref<ContextMemory>(Ref<Ring>(ring)))));
  TRY(given.store(parameters));
  FdReservation slot = TRY(task.fds().reserve(O_CLOEXEC));
  if (!ring->has(IORING_SETUP_R_DISABLED)) TRY(ring->enable(task));
  if (ring->has(IORING_SETUP_SQPOLL)) TRY(start_polling(task, *ring, parameters));
  return slot.install(std::move(file));
}

// Once it has submitted anything it returns the count, so it is never run again after that.
[[gnu::flatten]] SYSCALL(io_uring_enter, u32 fd, u32 count, u32 wanted, u32 flags, u64 argument,
                         size_t size) {
  if (flags & ~((IORING_ENTER_REGISTERED_RING << 1) - 1)) return Error(EINVAL);
  Ref<File> file = TRY(hold_ring(task, fd, flags & IORING_ENTER_REGISTERED_RING));
  Ring& ring = static_cast<RingFile&>(*file).ring;
  if (!ring.is_enabled()) return Error(EBADFD);

  u32 submitted = 0;
  if (ring.has(IORING_SETUP_SQPOLL)) {
    submitted = TRY(leave_to_poller(ring, count, flags));
  } else if (count > 0) {
    TRY(ring.check_issuer(task));
    submitted = TRY(ring.submit(task, count));
    if (submitted < count) return submitted;
  }
  if (!(flags & IORING_ENTER_GETEVENTS)) return submitted;

  Result<Nanoseconds> deadline = kForever;
  if (argument) deadline = with_retry([&] { return prepare_to_wait(task, flags, argument, size); });
  Result<> collected = deadline ? ring.collect(task, wanted, *deadline) : Error(deadline.error());
  return submitted ? submitted : zero_or_error(collected);
}
