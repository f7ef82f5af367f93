#include "kernel/uring/aio_context.hh"

#include "kernel/syscall/retry.hh"
#include "kernel/uring/issuer.hh"
#include "vm/calls/user_memory.hh"

namespace uring {

Result<u64> AioContext::create_and_map(Task& task, u32 events) {
  constexpr u32 kMagic = 0xa10a10a1;
  Ref<AioContext> context = TRY(make_ref<AioContext>(task.space()));
  TRY(context->pages_.allocate((size_t{events} + 2) * sizeof(io_event)));
  const size_t pages = context->pages_.count();
  Header& header = context->header();
  header.slots = context->slots_ = pages * kPageSize / sizeof(io_event) - 1;
  header.magic = kMagic, header.compatible_features = 1, header.size = sizeof header;

  Ref<ContextMemory> memory = TRY(make_ref<ContextMemory>(Ref<AioContext>(context)));
  Mapping mapping = {.protection = PROT_READ | PROT_WRITE, .source = memory.get(), .shared = true};
  return context->address_ = TRY(map_memory(task, 0, pages, MAP_SHARED, mapping)) << kPageShift;
}

[[gnu::noinline, gnu::flatten]] Result<Ref<AioContext>> AioContext::at(Task& task, u64 address) {
  std::optional<Mapping> mapping =
      address < USER_LIMIT ? task.space().mapping_of(address >> kPageShift) : std::nullopt;
  ContextMemory* memory = ContextMemory::from(mapping ? mapping->source : nullptr);
  AioContext* context = memory ? memory->context->as_aio() : nullptr;
  if (!context || context->address_ != address || context->space_ != &task.space() ||
      context->is_closed()) {
    return Error(EINVAL);
  }
  return Ref(*context);
}

Result<> AioContext::destroy(Task& task) {
  close();
  sleepers_.wake_all();
  TRY(await_cancelled(task, {}, kForever, Interrupt::kFatalSignal));
  u64 first = address_ >> kPageShift;
  return with_retry([&] { return task.space().unmap({first, first + pages_.count()}); });
}

Result<> AioContext::reserve() {
  Holding locked(lock_);
  if (events_from(head()) + reserved_ >= slots_ - 1) return Error(EAGAIN);
  reserved_++;
  return {};
}

void AioContext::unreserve() {
  Holding locked(lock_);
  reserved_--;
}

[[gnu::flatten]] bool AioContext::report(const Request& request, long result, u32) {
  const io_uring_sqe& entry = request.entry;
  if (entry.opcode == IORING_OP_POLL_ADD && result == -ECANCELED) result = 0;  // no events
  post(entry, result, static_cast<EventCounter*>(request.resources[1].get()));
  return true;
}

void AioContext::post(const io_uring_sqe& entry, long result, EventCounter* counter) {
  {
    Holding locked(lock_);
    u32 tail = tail_.load(relaxed);
    slot(tail) = {.data = entry.addr3, .obj = entry.user_data, .res = result, .res2 = 0};
    if (++tail == slots_) tail = 0;
    tail_.store(tail, release);
    header().tail.store(tail, release);
    reserved_--;
  }
  sleepers_.wake_all();
  if (counter) counter->raise();
}

// Takes those that follow each other in one page.
Result<u32> AioContext::take_some(u64 most, UserOut<io_event> to) {
  constexpr u32 kPerPage = kPageSize / sizeof(io_event);
  Holding alone(taking_);
  u32 first = head();
  u32 count = std::min<u64>(most, std::min(events_from(first), kPerPage - (first + 1) % kPerPage));
  if (count == 0) return 0;
  TRY(to.write(&slot(first), count));
  header().head.store(first + count == slots_ ? 0 : first + count, release);
  return count;
}

Result<long> AioContext::collect(Task& task, u64 least, u64 most, UserOut<io_event> to,
                                 Nanoseconds deadline) {
  for (u64 done = 0;; yield_point()) {
    if (has_mail(task)) task.issuer->run_mailbox();
    Result<u32> taken = with_retry([&] { return take_some(most - done, to + done); });
    done += *taken;
    bool has_more = events_from(head()) > 0;
    int error = taken ? (is_closed() ? EINVAL : 0) : taken.error();
    if (!error && (done == most || (done >= least && !has_more))) return done;
    if (!error && !has_more) {
      error =
          sleepers_.wait([&] { return events_from(head()) > 0 || is_closed(); }, deadline).error();
      if (error == ETIMEDOUT) return done;
      bool is_for_requests = has_mail(task) && !interrupted(task, Interrupt::kFatalSignal);
      if (error && is_for_requests) continue;
    }
    if (error) return done ? Result<long>(done) : Error(error);
  }
}

}  // namespace uring
