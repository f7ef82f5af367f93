#include "kernel/uring/ring.hh"

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"
#include "kernel/net/unix/rights.hh"
#include "kernel/uring/issuer.hh"

namespace uring {

namespace {

u32 cq_entry_size(const io_uring_params& parameters) {
  return sizeof(io_uring_cqe) << (parameters.flags & IORING_SETUP_CQE32 ? 1 : 0);
}

[[maybe_unused]] const auto* const is_registered = unsendable_type = &RingFile::kType;

}  // namespace

Ring::Ring(const io_uring_params& parameters)
    : flags_(parameters.flags),
      sq_entries_(parameters.sq_entries),
      sq_entry_size_(sizeof(io_uring_sqe) << (has(IORING_SETUP_SQE128) ? 1 : 0)),
      needs_requests_(has(IORING_SETUP_IOPOLL)),
      completions(queues_, parameters.cq_entries, cq_entry_size(parameters)) {}

// One mapping has the header, the completions and the array of indices. Another has the entries.
Result<Ref<Ring>> Ring::create(io_uring_params& parameters) {
  const u32 sq_entries = parameters.sq_entries, cq_entries = parameters.cq_entries;
  Ref<Ring> ring = TRY(make_ref<Ring>(parameters));
  u32 end = round_up(sizeof(RingHeader) + cq_entries * cq_entry_size(parameters), kCacheLine);
  if (!ring->has(kSetupNoSqArray)) ring->sq_array_ = end, end += sq_entries * sizeof(u32);
  TRY(ring->queues_.allocate(end));
  TRY(ring->sq_entries_pages_.allocate(size_t{sq_entries} * ring->sq_entry_size_));

  RingHeader& header = ring->header();
  header.sq_entries = sq_entries, header.sq_mask = sq_entries - 1;
  header.cq_entries = cq_entries, header.cq_mask = cq_entries - 1;
  parameters.sq_off = {.head = offsetof(RingHeader, sq_head),
                       .tail = offsetof(RingHeader, sq_tail),
                       .ring_mask = offsetof(RingHeader, sq_mask),
                       .ring_entries = offsetof(RingHeader, sq_entries),
                       .flags = offsetof(RingHeader, sq_flags),
                       .dropped = offsetof(RingHeader, sq_dropped),
                       .array = ring->sq_array_};
  parameters.cq_off = {.head = offsetof(RingHeader, cq_head),
                       .tail = offsetof(RingHeader, cq_tail),
                       .ring_mask = offsetof(RingHeader, cq_mask),
                       .ring_entries = offsetof(RingHeader, cq_entries),
                       .overflow = offsetof(RingHeader, cq_lost),
                       .cqes = sizeof(RingHeader),
                       .flags = offsetof(RingHeader, cq_flags)};
  return ring;
}

Page* Ring::page_at(u64 index) const {
  constexpr u64 kCompletions = IORING_OFF_CQ_RING >> kPageShift;
  constexpr u64 kEntries = IORING_OFF_SQES >> kPageShift;
  return index < kEntries ? queues_.page(index % kCompletions)
                          : sq_entries_pages_.page(index - kEntries);
}

Result<> Ring::enable(const Task& task) {
  Holding locked(submitting_);
  if (is_enabled()) return Error(EBADFD);
  if (has(IORING_SETUP_SINGLE_ISSUER)) sole_issuer_ = task.tid;
  is_enabled_.store(true, release);
  poller_alarm.wake_all();
  return {};
}

Result<> Ring::restrict_to(const Restrictions& restrictions) {
  Holding locked(submitting_);
  if (is_enabled()) return Error(EBADFD);
  if (restrictions_) return Error(EBUSY);
  restrictions_ = restrictions;
  needs_requests_ = true;
  return {};
}

[[gnu::noinline]] Result<Ref<File>> Ring::registered_file(u32 index, Ref<Refcounted>& kept) const {
  Ref<Resource> resource = Ref<Resource>::upgrade(files.find(index));
  if (!resource) return Error(EBADF);
  Ref<File> file(*resource->file);
  kept = std::move(resource);
  return file;
}

// Completions.

[[gnu::flatten]] bool Ring::report(const Request& request, long result, u32 flags) {
  const Outcome outcome = {request.entry.user_data, static_cast<i32>(result), flags};
  if (flags & IORING_CQE_F_MORE) return completions.try_post(outcome);
  bool has_expired = request.entry.opcode == IORING_OP_TIMEOUT && (!result || result == -ETIME);
  completions.post({&outcome, 1}, !has_expired);
  if (has_expired) completions.note_expiry(), completions.sleepers.wake_all();
  return true;
}

[[gnu::flatten]] Result<> Ring::collect(Task& task, u32 wanted, Nanoseconds deadline) {
  const bool defers = has(IORING_SETUP_DEFER_TASKRUN);
  if (defers) TRY(check_issuer(task));
  wanted = std::min(wanted, completions.capacity());
  const u32 expiries = completions.expiries();
  auto is_over = [&] { return completions.size() >= wanted || completions.expiries() != expiries; };
  auto has_work = [&] { return has_deferred() || completions.has_overflowed(); };
  for (;;) {
    if (has_mail(task)) task.issuer->run_mailbox();
    if (defers && task.issuer) run_deferred(*task.issuer);
    if (completions.has_overflowed()) completions.take_in_overflow();
    if (completions.take_loss()) return Error(EBADR);
    if (is_over()) return {};

    int error =
        completions.sleepers.wait([&] { return is_over() || has_work(); }, deadline).error();
    if (!error || has_mail(task)) {
      yield_point();
      if (!interrupted(task, Interrupt::kFatalSignal)) continue;
    }
    if (completions.size() > 0) return {};
    return Error(error == ETIMEDOUT ? ETIME : EINTR);
  }
}

u32 Ring::poll(Poller* poller) {
  if (poller) poller->watch(completions.start_polling());
  bool has_input = completions.size() > 0 || completions.has_overflowed() || has_deferred();
  return (has_input ? kInputReady : 0) | (has_room() ? kOutputReady : 0);
}

// IORING_SETUP_DEFER_TASKRUN: woken requests wait here until their task asks for completions.

[[gnu::flatten]] void Ring::deliver(Request& request) {
  if (!has(IORING_SETUP_DEFER_TASKRUN) || request.owner().is_worker())
    return IoContext::deliver(request);
  auto deferred = deferred_.lock();
  if (is_closed()) return IoContext::deliver(request);
  deferred->push_back(&request);
  if (has_deferred_.exchange(true)) return;
  if (has(IORING_SETUP_TASKRUN_FLAG)) header().sq_flags |= IORING_SQ_TASKRUN;
  completions.sleepers.wake_all();
  if (completions.is_observed() && !herald_.is_due.exchange(true)) ref(), herald_.queue();
}

void Ring::Herald::run() {
  is_due = false;
  if (ring.has_deferred()) ring.completions.tell_observers();
  ring.unref();
}

Request* Ring::take_deferred() {
  auto deferred = deferred_.lock();
  Request* request = deferred->pop_front();
  if (deferred->empty() && has_deferred_.exchange(false)) header().sq_flags &= ~IORING_SQ_TASKRUN;
  return request;
}

// A request may keep coming back, but not more often than there is room for its completions.
[[gnu::noinline]] void Ring::run_deferred(Issuer& owner) {
  for (u32 left = completions.capacity(); left > 0 && has_deferred(); left--, yield_point()) {
    Request* request = take_deferred();
    if (request)
      &request->owner() == &owner ? request->resume(owner) : IoContext::deliver(*request);
  }
}

void Ring::close() {
  IoContext::close();
  for (Pacer pacer(128); Request* request = take_deferred(); pacer.step())
    IoContext::deliver(*request);
  poller_alarm.wake_all();
  static_cast<void>(ResourceTable::Editor(files).destroy());
  static_cast<void>(ResourceTable::Editor(buffers).destroy());
  static_cast<void>(completions.clear_eventfd());
  buffer_groups.clear();
  completions.discard_overflow();
}

// The descriptor.

Result<Ref<PageSource>> RingFile::pages_to_map(Mapping& mapping) {
  u64 offset = mapping.first_index << kPageShift;
  if (offset != IORING_OFF_SQ_RING && offset != IORING_OFF_CQ_RING && offset != IORING_OFF_SQES)
    return Error(ENOMEM);  // as on Linux
  return Ref<PageSource>(*memory_);
}

void RingFile::print_details(TextSink& text) {
  const RingHeader& header = ring.header();
  text.print("SqMask:\t0x%x\nSqHead:\t%u\nSqTail:\t%u\n", header.sq_mask, header.sq_head.load(),
             header.sq_tail.load());
  text.print("CqMask:\t0x%x\nCqHead:\t%u\nCqTail:\t%u\n", header.cq_mask, header.cq_head.load(),
             header.cq_tail.load());
}

}  // namespace uring
