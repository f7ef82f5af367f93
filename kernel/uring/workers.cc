#include "kernel/uring/workers.hh"

namespace uring {

namespace {

constexpr unsigned kMostForDisks = 64;
constexpr Nanoseconds kLongestIdle = 5 * kSecond;

}  // namespace

bool Workers::take(Issuer& issuer, Request& request, bool ends_by_itself) {
  if (!issuer.workers) issuer.workers = make_ref<Workers>().take();
  // A worker that waits for a disk can do so itself.
  if (!issuer.workers || (ends_by_itself && issuer.is_worker())) return false;
  Workers& team = *issuer.workers;
  if (team.give_to_idle(issuer.task, request)) return true;
  if (ends_by_itself && team.state_.lock()->count >= kMostForDisks) return false;
  return static_cast<bool>(team.give_to_new(issuer.task, request));
}

// One that has the task's old identity or descriptors is left to time out.
bool Workers::give_to_idle(const Task& giver, Request& request) {
  auto state = state_.lock();
  while (Worker* worker = state->idle.front()) {
    state->set_idle(*worker, false);
    if (&worker->task != &giver && worker->can_stand_in_for(giver))
      return request.give_to(*worker), true;
  }
  return false;
}

Result<> Workers::give_to_new(Task& giver, Request& request) {
  Worker* worker = TRY(IoThread::create<Worker>(giver, *this));
  request.give_to(*worker);
  if (auto state = state_.lock(); true) {
    state->all.push_back(worker);
    state->count++;
    if (state->is_dismissed) worker->dismiss();
  }
  worker->start();
  return {};
}

void Workers::dismiss() {
  auto state = state_.lock();
  state->is_dismissed = true;
  for (Worker& worker : state->all) worker.dismiss();
}

void Workers::State::set_idle(Worker& worker, bool is_idle) {
  if (std::exchange(worker.is_idle, is_idle) == is_idle) return;
  is_idle ? idle.push_front(&worker) : idle.remove(&worker);
}

bool Workers::Worker::can_stand_in_for(const Task& other) const {
  return task.identity.borrow().get() == other.identity.get() &&
         task.fd_table.borrow().get() == other.fd_table.get() &&
         task.fs_context.borrow().get() == other.fs_context.get();
}

// It owns whatever is linked to a request that it was given, and stays while any of that is
// pending.
void Workers::Worker::serve() {
  for (catch_up(); !is_dismissed(); catch_up()) {
    workers->state_.lock()->set_idle(*this, true);
    Nanoseconds until = requests.empty() ? monotonic_now() + kLongestIdle : kForever;
    Result<> slept = sleep_for_condition([] { return false; }, until, Interrupt::kAnySignal);
    auto state = workers->state_.lock();
    state->set_idle(*this, false);
    if (slept.error() == ETIMEDOUT && !has_mail(task)) return;
  }
}

void Workers::Worker::leave() {
  if (auto state = workers->state_.lock(); true) {
    state->set_idle(*this, false);
    state->all.remove(this);
    state->count--;
  }
  Issuer::leave();
}

}  // namespace uring
