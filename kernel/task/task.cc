#include "kernel/task/task.hh"

#include "kernel/mem/stack.hh"
#include "kernel/task/hooks.hh"

alignas(kCacheLine) PER_CORE PerCoreCounter live_tasks;

void Task::load_address_space() { address_space ? space().activate() : AddressSpace::deactivate(); }

bool Task::has_signal(Interrupt by) const {
  if (signals.has(Demand::kFatal | Demand::kTrap | Demand::kRequests)) [[unlikely]] {
    if (by != Interrupt::kFatalSignal || signals.has(Demand::kFatal)) return true;
  }
  for (unsigned bit : SetBits(deliverable_signals(*this))) {
    int signal = static_cast<int>(bit) + 1;
    SignalEffect effect = effect_of(signal);
    if (effect == SignalEffect::kEnd) return true;
    if (by == Interrupt::kFatalSignal) continue;
    // A sender may queue an ignored signal just after it is unblocked, and that interrupts nothing.
    // One that only this call's own mask lets in does, as on Linux.
    if (effect != SignalEffect::kNone || signals.usual_mask.value_or(0) & signal_set(signal))
      return true;
  }
  return by != Interrupt::kFatalSignal && must_stop();
}

void Task::raise(int signal) { raise_hooks.call(*this, signal); }

void Task::finish_exit() {
  free_stack(context.stack_top());
  process().threads.release(address_space.exchange(nullptr));
  retire();
}

void Task::reclaim() {
  if (owner) {
    if (owner->ended_first_thread.load(relaxed) == this) return owner->unref();
    ThreadSet& threads = owner->threads;
    if (shard) {
      threads.forget(*this);
      return retire();  // ThreadSet::find() may have come upon it
    }
    threads.release(std::move(owner));
  }
  delete this;
}

ResourceUsage Task::sampled_usage() {
  ResourceUsage now = usage_now();
  reported_times.lock()->steady(now);
  return now;
}

ResourceUsage Task::own_usage() {
  ResourceUsage now = usage_now();
  reported_times.lock()->scale(now);
  return now;
}
