// IORING_SETUP_SQPOLL: a thread of the program's process submits its entries, and owns their
// requests. When it has found nothing to do for a while, it says so and sleeps.
#include "kernel/uring/issuer.hh"
#include "kernel/uring/ring.hh"

namespace uring {

namespace {

class SubmissionPoller final : public IoThread {
 public:
  static constexpr const char* kName = "iou-sqp";

  SubmissionPoller(Task& thread, Ring& ring, Nanoseconds idle_time)
      : IoThread(thread), ring_(ring), idle_time_(idle_time) {}

 private:
  bool has_entries() const { return ring_->is_enabled() && ring_->backlog() > 0; }

  void serve() override {
    for (Nanoseconds last_busy = monotonic_now(); !ring_->is_closed();) {
      bool is_busy = has_mail(task) || has_entries();
      if (has_entries()) {
        static_cast<void>(ring_->submit(task, UINT32_MAX));
        ring_->room_made.wake_all();
      }
      catch_up();
      if (!is_busy && monotonic_now() - last_busy < idle_time_) {
        yield();
        continue;
      }
      if (!is_busy) sleep();
      last_busy = monotonic_now();
    }
  }

  // The program moves the tail and then looks at the flag, so one of the two sees the other.
  void sleep() {
    ring_->header().sq_flags |= IORING_SQ_NEED_WAKEUP;
    static_cast<void>(
        ring_->poller_alarm.wait([&] { return has_entries() || ring_->is_closed(); }));
    ring_->header().sq_flags &= ~IORING_SQ_NEED_WAKEUP;
  }

  void leave() override {
    Ref<Ring> ring = std::move(ring_);
    ring->has_poller = false;
    ring->header().sq_flags |= IORING_SQ_NEED_WAKEUP;
    ring->room_made.wake_all();
    Issuer::leave();
  }

  Ref<Ring> ring_;
  const Nanoseconds idle_time_;
};

}  // namespace

Result<> Ring::start_poller(Task& parent, Nanoseconds idle_time, std::optional<u32> core) {
  auto* poller = TRY(IoThread::create<SubmissionPoller>(parent, *this, idle_time));
  has_poller = true;
  CoreSet cores = core ? CoreSet() : CoreSet::all();
  if (core) cores.add(*core);
  poller->task.affinity = cores;
  poller->task.movable = !core && core_count() > 1;
  poller->start();
  return {};
}

}  // namespace uring
