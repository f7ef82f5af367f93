#include "vm/userfault/fault_queue.hh"

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/sched/errand.hh"
#include "kernel/task/task.hh"
#include "vm/userfault/watched_pages.hh"

namespace {

Result<PageWatchers*> watchers_of(WeakSpace& space) {
  if (!space.watchers.load()) {
    PageWatchers *made = new (TRY(or_no_memory(allocate_bytes(sizeof *made)))) PageWatchers(),
                 *none = nullptr;
    if (!space.watchers.compare_exchange_strong(none, made)) free_object(made);
  }
  return space.watchers.load();
}

// One that has never been used comes first, since no page can still have it.
Result<unsigned> take_number(PageWatchers& watchers, PageWatcher* watcher, unsigned last_used) {
  constexpr unsigned kCount = PageWatcher::kNumbers - 1;
  for (unsigned tried = 0; tried < kCount; tried++) {
    unsigned number = (last_used + tried) % kCount + 1;
    if (PageWatcher* none = nullptr; watchers[number].compare_exchange_strong(none, watcher))
      return number;
  }
  return Error(ENOMEM);
}

// Returns whether the number was no higher than any before it.
bool note_use(u8& last_watcher, unsigned number) {
  std::atomic_ref last(last_watcher);
  u8 seen = last.load();
  while (seen < number && !last.compare_exchange_weak(seen, number)) continue;
  return seen >= number;
}

}  // namespace

Result<unsigned> FaultQueue::number_in(AddressSpace& space) {
  if (has_number_.load(acquire)) return number_;
  Holding alone(numbering_);
  if (has_number_) return number_;
  if (!number_)
    number_ = TRY(take_number(*TRY(watchers_of(*space_)), this, space.image.last_watcher));
  if (note_use(space.image.last_watcher, number_)) TRY(space.unwatch(kUserPages, number_));
  has_number_.store(true, release);  // pairs with the first line
  return number_;
}

void FaultQueue::close() {
  if (number_) (*space_->watchers.load())[number_].store(nullptr);
  wake(kUserPages);
}

// A copy in the kernel is not interrupted by a signal that can be caught, as on Linux.
Error FaultQueue::page_is_missing(u64 page, bool will_write, Use use) {
  const Task* task = running_task();
  if (!task || task->exiting.load(relaxed)) return Error(EFAULT);
  auto self = Ref<FaultQueue>::upgrade(this);
  if (!self || !has_number_) return after_errand([] { return Result<>(); });

  bool is_in_user_mode = use == Use::kProgram && task->frame().vector == kPageFaultVector;
  if (features.load(relaxed) & UFFD_FEATURE_SIGBUS || (is_for_user_mode_only_ && !is_in_user_mode))
    return Error(EFAULT);
  Interrupt by = is_in_user_mode ? Interrupt::kAnySignal : Interrupt::kFatalSignal;
  return after_errand([self = std::move(self), page, will_write, by] {
    self->await_page(page, will_write, by);
    return Result<>();
  });
}

[[gnu::flatten]] void FaultQueue::await_page(u64 page, bool will_write, Interrupt by) {
  Fault fault{page, will_write};
  {
    auto faults = faults_.lock();
    faults->unread.push_back(&fault);
    unread_count_++;
  }
  auto is_woken = [&] { return fault.is_woken.load(acquire); };  // pairs with wake()
  if (awaited_watcher(current_task().space(), page) == this) {
    arrivals.wake_all(kInputReady);
    if (sleep_for_condition(is_woken, kForever, by)) return;
  }
  auto faults = faults_.lock();
  if (!is_woken()) remove(*faults, fault);
}

void FaultQueue::remove(Faults& faults, Fault& fault) {
  (fault.is_unread ? faults.unread : faults.reported).remove(&fault);
  if (fault.is_unread) unread_count_.store(unread_count_.load(relaxed) - 1, relaxed);
}

Result<size_t> FaultQueue::report(IoBuffer& to) {
  constexpr size_t kMostAtOnce = 1024;
  auto faults = faults_.lock();
  size_t count = 0;
  for (Fault& fault : faults->unread) {
    if (count == kMostAtOnce || to.remaining() < sizeof(uffd_msg)) break;
    uffd_msg message{.event = UFFD_EVENT_PAGEFAULT, .arg = {.reserved = {}}};
    message.arg.pagefault.flags = fault.will_write ? UFFD_PAGEFAULT_FLAG_WRITE : 0;
    message.arg.pagefault.address = fault.page << kPageShift;
    if (features.load(relaxed) & UFFD_FEATURE_THREAD_ID)
      message.arg.pagefault.feat.ptid = as_task(&fault.thread)->local_tid;
    if (!to.put(&message, sizeof message)) return count ? Result(count) : Error(EFAULT);
    remove(*faults, fault);
    fault.is_unread = false;
    faults->reported.push_back(&fault);
    count++;
  }
  return count;
}

void FaultQueue::wake(Range pages) {
  auto faults = faults_.lock();
  for (auto* list : {&faults->reported, &faults->unread}) {
    for (Fault& fault : *list) {
      if (!pages.covers({fault.page, fault.page + 1})) continue;
      Thread& thread = fault.thread;
      remove(*faults, fault);
      fault.is_woken.store(true, release);
      ::wake(thread);
    }
  }
}

void FaultQueue::print_counts(TextSink& text) {
  auto faults = faults_.lock();
  unsigned total = unread_count_;
  for ([[maybe_unused]] const Fault& fault : faults->reported) total++;
  text.print("pending:\t%u\ntotal:\t%u\n", unread_count_.load(), total);
}
