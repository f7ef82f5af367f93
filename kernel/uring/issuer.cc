#include "kernel/uring/issuer.hh"

#include "kernel/entry/handlers.hh"
#include "kernel/fork/kernel_clone.hh"
#include "kernel/lib/format.hh"
#include "kernel/process/exit.hh"
#include "kernel/task/hooks.hh"
#include "kernel/uring/io_context.hh"
#include "kernel/uring/workers.hh"

namespace uring {

namespace {

// After so many requests, a task looks at its signals.
constexpr unsigned kMostInOneRun = 64;

const Hook run_requests(request_hooks, [](Task& task) { task.issuer->attend(); });
const Hook cancel_requests(issuer_end_hooks, [](Task& task) { task.issuer->leave(); });

}  // namespace

Issuer::Issuer(Task& task) : task(task) {}
Issuer::~Issuer() = default;

// Under the lock, so that the task cannot have left, and be found interrupted with no issuer.
void Issuer::deliver(Request& request) {
  auto mailbox = mailbox_.lock();
  mailbox->push_back(&request);
  call_task();
}

void Issuer::interrupt() {
  auto locked = mailbox_.lock();
  if (!is_leaving_) call_task();
}

void Issuer::call_task() {
  if (has_mail(task)) return;
  task.signals.demand(Demand::kRequests);
  alert(task);
}

// Whoever finds the flag set alerts nobody, so the task makes up for that.
void Issuer::review(const Mailbox& mailbox) {
  bool is_due = !mailbox.empty() || (is_dismissed() && !is_leaving_);
  if (!is_due) return task.signals.drop(Demand::kRequests);
  task.signals.demand(Demand::kRequests);
  request_attention();
}

Request* Issuer::take_mail() {
  auto mailbox = mailbox_.lock();
  Request* request = mailbox->pop_front();
  review(*mailbox);
  return request;
}

[[gnu::flatten, gnu::noinline]] void Issuer::run_mailbox() {
  for (unsigned count = 0; has_mail(task); yield_point()) {
    Request* request = take_mail();
    if (request) request->resume(*this);
    if (!request || ++count == kMostInOneRun || !has_mail(task)) return;
  }
}

// Each request ends as soon as it is resumed. One that another core has just woken is on its way.
void Issuer::leave() {
  if (auto locked = mailbox_.lock(); true) is_leaving_ = true;
  if (workers && !is_worker()) workers->dismiss();
  for (;; yield_point()) {
    if (Request* mail = take_mail()) {
      mail->resume(*this);
    } else if (Request* pending = requests.front()) {
      pending->wake();
      Ref<IoContext>(pending->context())->run_deferred(*this);
    } else {
      break;
    }
  }
  rings = {};
  task.issuer = nullptr;
  retire();
}

Result<Task*> IoThread::create_thread(Task& parent, const char* name) {
  Task* thread = TRY(clone_for_kernel(parent));
  FixedText<sizeof thread->name> text;
  text.print("%s-%d", name, parent.tid);
  thread->name = {};
  text.view().copy(thread->name.data(), thread->name.size() - 1);
  return thread;
}

void IoThread::start() {
  task.signals.demand(Demand::kRequests);
  start_thread(task, Placement::kIdleCore);
}

void IoThread::attend() {
  if (std::exchange(is_serving_, true)) return run_mailbox();
  serve();
  exit_thread(task, 0);
}

void IoThread::catch_up() {
  task.alerted.store(false);
  yield_point();
  if (!task.affinity.contains(this_core())) yield();
  task.space().await_fork();
  deliver_signals(task);
}

}  // namespace uring
