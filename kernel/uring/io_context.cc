#include "kernel/uring/io_context.hh"

#include "kernel/uring/issuer.hh"

namespace uring {

void IoContext::deliver(Request& request) { request.owner().deliver(request); }

// Drains. A chain that has one starts when all earlier chains have ended, and no later chain starts
// until it has ended too.

bool IoContext::admit(Request& first) {
  auto state = state_.lock();
  state->chains++;
  if (state->held.empty() && state->may_start(first)) {
    state->is_draining = first.drains;
    return true;
  }
  first.is_held = true;
  state->held.push_back(&first);
  state->held_count++;
  return false;
}

void IoContext::end_chain() {
  {
    auto state = state_.lock();
    if (--state->chains == state->held_count) state->is_draining = false;
    if (state->held.empty()) return;
  }
  for (Pacer pacer(128); release_one();) pacer.step();
}

[[gnu::noinline]] bool IoContext::release_one() {
  auto state = state_.lock();
  Request* first = state->held.front();
  if (!first) return false;
  state->held_count--;
  if (!state->may_start(*first)) return state->held_count++, false;
  state->held.remove(first);
  state->is_draining = first->drains;
  first->is_held = false;
  first->wake();
  return true;
}

// Pending requests.

Result<> IoContext::add_pending(Request& request) {
  auto state = state_.lock();
  request.serial = ++state->serials;
  pending_.insert(&request);
  return is_closed() ? Error(ECANCELED) : Result<>();
}

void IoContext::remove_pending(Request& request) {
  auto state = state_.lock();
  if (request.serial) pending_.remove(&request);
  if (!request.is_held) return;
  state->held.remove(&request);
  state->held_count--;
}

void IoContext::change_user_data(Request& request, u64 data) {
  pending_.remove(&request);
  request.entry.user_data = data;
  pending_.insert(&request);
}

Result<long> IoContext::cancel(const Selection& selection) {
  long count = 0;
  bool is_too_late = false;
  for_each_pending(selection.data, [&](Request& request) {
    if (!selection.matches(request) || request.is_cancelled()) return true;
    is_too_late = !request.cancel();
    count++;
    return selection.takes_all;
  });
  if (selection.takes_all) return count;
  if (count == 0) return Error(ENOENT);
  return is_too_late ? Error(EALREADY) : Result<long>(0);
}

// Other threads' requests end soon, and seldom is there one, so it looks again at each tick.
Result<> IoContext::await_cancelled(Task& task, const Selection& selection, Nanoseconds deadline,
                                    Interrupt by) {
  for (;;) {
    if (Issuer* own = task.issuer) own->run_mailbox(), run_deferred(*own);
    bool is_any_left = false;
    for_each_pending(selection.data, [&](Request& request) {
      return !(is_any_left = selection.matches(request) && request.is_cancelled());
    });
    if (!is_any_left) return {};
    if (interrupted(task, by) && !has_mail(task)) return Error(EINTR);
    if (monotonic_now() >= deadline) return Error(ETIME);
    sleep_until(std::min(deadline, monotonic_now() + kTick));
  }
}

void IoContext::close() {
  is_closed_.store(true);
  static_cast<void>(cancel({.takes_all = true}));
}

}  // namespace uring
