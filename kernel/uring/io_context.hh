// Where requests report: a ring, or a context of io_setup. It knows which of them are pending, so
// that they can be cancelled, and it holds chains back for IOSQE_IO_DRAIN.
#pragma once

#include "kernel/sched/pacer.hh"
#include "kernel/sched/work.hh"
#include "kernel/uring/request.hh"

namespace uring {

class IoContext : public Refcounted, Work {
 public:
  // False if the completion has IORING_CQE_F_MORE and there is no room for it.
  virtual bool report(const Request& request, long result, u32 flags) = 0;
  // A request has been woken. The caller may hold spin locks.
  virtual void deliver(Request& request);
  // Runs the woken requests that deliver() has kept from their owner, which is the caller.
  virtual void run_deferred(Issuer& /*owner*/) {}
  // What a program maps. Null if there is no such page.
  virtual Page* page_at(u64 index) const = 0;
  virtual bool is_polled() const { return false; }
  virtual class AioContext* as_aio() { return nullptr; }

  // For a chain's first request. False if it is held back, and will be woken when it may start.
  bool admit(Request& first);
  bool holds_back(const Request& first) {
    auto locked = state_.lock();
    return first.is_held;
  }
  void end_chain();
  // Those that have been admitted and have not ended.
  u64 chains() { return state_.lock()->chains; }

  // ECANCELED if the context is closed.
  Result<> add_pending(Request& request);
  void remove_pending(Request& request);

  // Calls visit(Request&) under a spin lock until it returns false, for the pending requests with
  // this user_data, or else for all. It has safe points.
  void for_each_pending(std::optional<u64> data, auto visit);
  // For a visitor, which must then return false.
  void change_user_data(Request& request, u64 data);

  // Which requests to cancel.
  struct Selection {
    std::optional<u64> data;
    const File* file = nullptr;
    std::optional<u8> opcode;
    bool takes_all = false;
    const Request* except = nullptr;

    bool matches(const Request& request) const {
      return &request != except && (!file || request.file.get() == file) &&
             (!opcode || request.entry.opcode == *opcode);
    }
  };
  // With `takes_all`, how many it found. Otherwise zero, ENOENT, or EALREADY for a request that is
  // being attempted.
  Result<long> cancel(const Selection& selection);
  // Sleeps until none of them is pending. Fails with ETIME, or EINTR.
  Result<> await_cancelled(Task& task, const Selection& selection, Nanoseconds deadline,
                           Interrupt by);

  // Cancels everything, now and from now on. The first has safe points.
  virtual void close();
  void close_soon() { ref(), queue(); }
  bool is_closed() const { return is_closed_.load(); }

 protected:
  IoContext() : Refcounted(Mode::kEager) {}

 private:
  using Key = std::pair<u64, u64>;
  static Key key_of(const Request& request) { return {request.entry.user_data, request.serial}; }
  static bool precedes(const Request& one, const Request& other) {
    return key_of(one) < key_of(other);
  }
  using Pending = Tree<Request, &Request::pending_link, precedes>;

  struct State {
    u64 chains = 0, serials = 0;
    List<Request, &Request::held_link> held;  // in order of submission
    u64 held_count = 0;
    bool is_draining = false;  // the one chain that is not held has IOSQE_IO_DRAIN

    bool may_start(const Request& first) const {
      return first.drains ? chains == held_count + 1 : !is_draining;
    }
  };

  bool release_one();
  void run() override { close(), unref(); }

  Guarded<State> state_;
  Pending pending_;  // under that lock
  std::atomic<bool> is_closed_ = false;
};

void IoContext::for_each_pending(std::optional<u64> data, auto visit) {
  for (Key last = {data.value_or(0), 0};; yield_point()) {
    auto locked = state_.lock();
    Request* request =
        pending_.last_that([&](const Request& each) { return key_of(each) <= last; });
    request = request ? Pending::after(request) : pending_.front();
    for (Pacer pacer(128); !pacer.is_due(); request = Pending::after(request)) {
      if (!request || (data && request->entry.user_data != *data)) return;
      last = key_of(*request);
      if (!visit(*request)) return;
    }
  }
}

// What a program has of a context: its descriptor and its mappings each count a reference to this.
// The context is closed when they have all gone.
class ContextMemory : public PageSource, public SlabAllocated<ContextMemory> {
 public:
  // Null if the source is of another kind.
  static ContextMemory* from(PageSource* source) {
    return source && source->label().device == kDevice ? static_cast<ContextMemory*>(source)
                                                       : nullptr;
  }

  explicit ContextMemory(Ref<IoContext> context)
      : PageSource(Mode::kScalable), context(std::move(context)) {}

  Page* resident_page(u64 index) override { return context->page_at(index); }
  Result<Page*> page_for_fault(u64 index, bool) override {
    Page* page = resident_page(index);
    return page ? Result(page) : Error(EFAULT);
  }
  bool notes_writes() const override { return false; }
  Label label() const override { return {kDevice}; }

  const Ref<IoContext> context;

 private:
  static constexpr u32 kDevice = device_number(0, 0xfffff);  // beyond those that file systems get

  void expire() override { context->close_soon(); }
};

}  // namespace uring
