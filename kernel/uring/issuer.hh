// A task as the owner of requests. It is made when the task first needs it, and lasts until the
// task exits or executes a program, which cancels them all.
//
// A request in the mailbox interrupts the task as a signal would. The task runs it on its way back
// to user mode, and then restarts the call that it was in, if that call can be restarted.
#pragma once

#include "kernel/uring/request.hh"

namespace uring {

class Workers;

inline bool has_mail(const Task& task) { return task.signals.has(Demand::kRequests); }

class Issuer : public Retirable {
 public:
  static constexpr u32 kMostRings = 16;

  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* object) { free_object(object); }

  static Result<Issuer*> of(Task& task) {
    return task.issuer ? task.issuer : or_no_memory(task.issuer = new Issuer(task));
  }

  // These two are for any core, and the caller may hold spin locks. The second only ends a wait.
  void deliver(Request& request);
  void interrupt();

  // The rest are for the task itself.

  // It may leave some, and then the task stays interrupted.
  void run_mailbox();
  // Runs attempt(), in which any wait that a signal could end fails at once, with kWaitsForOthers.
  Result<long> without_waiting(auto attempt) {
    task.signals.demand(Demand::kRequests);
    Result<long> result = attempt();
    review(*mailbox_.lock());
    bool has_waited = result.error() == EINTR || result.error() == ERESTARTSYS;
    return has_waited ? Error(kWaitsForOthers) : result;
  }
  // On the way to user mode.
  virtual void attend() { run_mailbox(); }
  virtual void leave();
  bool is_leaving() const { return is_leaving_; }

  virtual bool is_worker() const { return false; }
  bool is_dismissed() const { return is_dismissed_.load(); }

  Task& task;
  List<Request, &Request::owner_link> requests;  // those of its own that are pending
  Ref<Workers> workers;                          // null until it needs one
  std::array<Ref<File>, kMostRings> rings;       // by IORING_REGISTER_RING_FDS

 protected:
  explicit Issuer(Task& task);
  ~Issuer() override;

  // For any core. The task stays interrupted from now on.
  void dismiss() { is_dismissed_.store(true), interrupt(); }

 private:
  Request* take_mail();
  // These two are called under the mailbox's lock.
  void call_task();
  void review(const Mailbox& mailbox);

  Guarded<Mailbox> mailbox_;
  std::atomic<bool> is_dismissed_ = false;
  bool is_leaving_ = false;
};

// A thread of the program's process that never leaves the kernel. It blocks every signal, but stops
// and dies with the process.
class IoThread : public Issuer {
 public:
  // The thread has the caller's memory, descriptors, directories and identity. The caller starts
  // it.
  template <std::derived_from<IoThread> Kind>
  static Result<Kind*> create(Task& parent, auto&&... arguments) {
    void* room = TRY(or_no_memory(allocate_bytes(sizeof(Kind))));
    Result<Task*> thread = create_thread(parent, Kind::kName);
    if (!thread) return free_object(room), Error(thread.error());
    Kind* made = ::new (room) Kind(**thread, arguments...);
    (*thread)->issuer = made;
    return made;
  }
  void start();

 protected:
  using Issuer::Issuer;
  // The thread exits when this returns.
  virtual void serve() = 0;
  // Runs the mailbox, and stops or exits if the process does.
  void catch_up();

 private:
  static Result<Task*> create_thread(Task& parent, const char* name);
  void attend() final;

  bool is_serving_ = false;
};

}  // namespace uring
