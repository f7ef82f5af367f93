#include "fs/inotify/event_queue.hh"

#include "kernel/mem/page.hh"
#include "kernel/sched/steps.hh"

EventQueue::~EventQueue() {
  if (is_overflow_in_use_) events_.remove(&overflow_);
  delete_in_steps(events_);
}

// Events must not take the memory that is kept for programs.
EventQueue::Event* EventQueue::create_event(int watch, const Notice& notice) {
  constexpr size_t kUnit = sizeof(inotify_event);
  u32 length = notice.name.empty() ? 0 : round_up(notice.name.size() + 1, kUnit);
  void* memory = may_allocate(Use::kFile) ? allocate_bytes(sizeof(Event) + length) : nullptr;
  if (!memory) return nullptr;
  auto* event =
      ::new (memory) Event{{}, notice.name.size(), {watch, notice.events, notice.cookie, length}};
  if (length == 0) return event;
  zero_bytes(event->name() + length - kUnit, kUnit);
  copy_bytes(event->name(), notice.name.data(), notice.name.size());
  return event;
}

bool EventQueue::repeats_last(int watch, const Notice& notice) const {
  Event* last = events_.back();
  return last && last->header.events == notice.events && last->header.watch == watch &&
         last->header.cookie == notice.cookie &&
         std::string_view(last->name(), last->name_length) == notice.name;
}

void EventQueue::account_for(const Event& event, int change) {
  count_ += change;
  bytes_.store(bytes_.load(relaxed) + change * event.size(), relaxed);
  if (&event == &overflow_) is_overflow_in_use_ = change > 0;
}

void EventQueue::post(int watch, const Notice& notice) {
  {
    Holding locked(lock_);
    bool has_room = count_ < capacity_;
    if (has_room && repeats_last(watch, notice)) return;
    Event* event = has_room ? create_event(watch, notice) : nullptr;
    if (!event && is_overflow_in_use_) return;
    events_.push_back(event ?: &overflow_);
    account_for(*events_.back(), 1);
  }
  arrivals.wake_all(kInputReady);
}

// The copy may fault, so it is made without the lock. If it fails, the event goes back.
Result<> EventQueue::take(IoBuffer& to) {
  while (!empty()) {
    Event* event = nullptr;
    {
      Holding locked(lock_);
      if (!(event = events_.front())) break;
      if (event->size() > to.remaining()) return Error(EINVAL);
      events_.remove(event);
      account_for(*event, -1);
    }
    if (!to.put(&event->header, event->size())) {
      put_back(event);
      return Error(EFAULT);
    }
    if (event != &overflow_) delete event;
  }
  return {};
}

void EventQueue::put_back(Event* event) {
  {
    Holding locked(lock_);
    if (event == &overflow_ && is_overflow_in_use_) return;
    events_.push_front(event);
    account_for(*event, 1);
  }
  arrivals.wake_all(kInputReady);
}
