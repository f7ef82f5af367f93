#include "kernel/dev/block/queue.hh"

#include "kernel/arch/irq/vectors.hh"

namespace block {
namespace {

PER_CORE PerCore<List<Queue, &Queue::of_core>> queues;

const Hook reap_queues(queue_interrupt_hooks, [] {
  for (Queue& queue : *queues) queue.reap();
});

}  // namespace

void Queue::serve_on(unsigned core) { queues.on(core).push_back(this); }

bool Queue::try_submit(const Request& request, Outstanding& owner) {
  Holding locked(lock_);
  unsigned tag = std::countr_one(busy_tags_);
  if (tag == kDepth || !try_start(tag, request)) return false;
  busy_tags_ |= 1U << tag;
  owners_[tag] = &owner;
  owner.count++;
  return true;
}

void Queue::submit(const Request& request, Outstanding& owner) {
  auto has_started = [&] { return try_submit(request, owner); };
  if (!has_started()) static_cast<void>(has_room_.wait(has_started, kForever, Interrupt::kNever));
}

void Queue::reap() {
  bool has_any = false;
  for (Holding locked(lock_); std::optional<Outcome> outcome = take_finished();) {
    // A faulty device may name a request that it does not have.
    if (outcome->tag >= kDepth || !(busy_tags_ >> outcome->tag & 1)) continue;
    busy_tags_ &= ~(1U << outcome->tag);
    Outstanding& owner = *owners_[outcome->tag];
    Thread* thread = owner.thread;  // the owner may go as soon as its count is zero
    if (outcome->error) owner.error = outcome->error;
    if (--owner.count == 0 && thread) wake(*thread);
    has_any = true;
  }
  if (has_any) has_room_.wake_all();
}

}  // namespace block
