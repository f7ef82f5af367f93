// Messages that carry Unix sockets are on one list, under one lock; other messages never meet it.
// While the list is not empty, a timer starts a pass of mark and sweep over it now and then.
//
// A socket is alive if it has a reference from outside the list, or if it is in a message that
// waits at a live socket. The rest have their input discarded, and ordinary reference counting then
// closes them.
//
// A pass goes in short steps, between which programs carry on. A socket that had no reference from
// outside can gain one only by being received or peeked at, and both of those mark it alive, as the
// write barrier of an incremental collector does. A message that is sent during a pass may go
// uncounted, which only makes its sockets seem to have references from outside.
#include "kernel/net/unix/cycle_collector.hh"

#include "kernel/net/unix/unix_socket.hh"
#include "kernel/sched/work.hh"
#include "kernel/time/timer.hh"

class CycleCollector {
 public:
  // Returns true if the caller is to start the timer.
  bool add(ScmRights& message) {
    messages_.push_back(&message);
    count_++;
    return !std::exchange(is_running_, true);
  }
  void remove(ScmRights& message) {
    mark_sockets(message);
    leave_holder(message);
    for (Cursor* cursor : {&collecting_, &listing_}) {
      if (cursor->next == &message) cursor->next = Messages::after(&message);
    }
    messages_.remove(&message);
    count_--;
  }
  void mark_sockets(ScmRights& message) {
    for_each_socket(message, [&](UnixSocket& socket) { mark(socket.sock()); });
  }

  // Does a message's worth of work. It may give a sock whose input is garbage, which the caller
  // discards once it has let go of the lock.
  Ref<UnixSock> step();
  bool is_between_passes() const { return phase_ == Phase::kIdle; }
  // Returns false, and expects no more steps, if there is nothing to collect.
  bool keep_running() { return is_running_ = count_ > 0; }

  void start_listing() { listing_ = {messages_.front(), count_}; }
  bool list_next(SockSnapshot& snapshot) {
    ScmRights* message = listing_.advance();
    if (message)
      for_each_socket(*message, [&](UnixSocket& socket) { snapshot.add(socket.sock()); });
    return message;
  }

 private:
  using Messages = List<ScmRights, &ScmRights::flight_link_>;
  // It covers at least the messages that were on the list when it started.
  struct Cursor {
    ScmRights* advance() {
      if (!next || !left) return nullptr;
      left--;
      return std::exchange(next, Messages::after(next));
    }
    ScmRights* next = nullptr;
    size_t left = 0;
  };
  enum class Phase : u8 { kIdle, kCount, kFindRoots, kFindHolders, kSweep };

  static void for_each_socket(ScmRights& message, auto visit) {
    for (const Ref<File>& file : message.files_) {
      if (UnixSocket* socket = UnixSocket::of(*file)) visit(*socket);
    }
  }
  CycleTrace& trace_of(UnixSock& sock) const {
    CycleTrace& trace = sock.trace;
    if (std::exchange(trace.pass, pass_) != pass_) trace.is_alive = false, trace.references = 0;
    return trace;
  }
  static void leave_holder(ScmRights& message) {
    if (message.holder_) std::exchange(message.holder_, nullptr)->trace.messages.remove(&message);
  }
  void mark(UnixSock& sock);
  void scan_next();
  void find_holder(ScmRights& message);
  static Ref<UnixSock> sweep(ScmRights& message);

  Messages messages_;
  size_t count_ = 0;
  bool is_running_ = false;
  u64 pass_ = 0;
  Phase phase_ = Phase::kIdle;
  Cursor collecting_, listing_;
  UnixSock* to_scan_ = nullptr;  // counted: live socks whose messages have yet to be marked
};

void CycleCollector::mark(UnixSock& sock) {
  CycleTrace& trace = trace_of(sock);
  if (std::exchange(trace.is_alive, true) || trace.messages.empty()) return;
  sock.ref();
  trace.next_to_scan = std::exchange(to_scan_, &sock);
}

void CycleCollector::scan_next() {
  if (ScmRights* message = to_scan_->trace.messages.front()) {
    leave_holder(*message);
    mark_sockets(*message);
  } else {
    std::exchange(to_scan_, to_scan_->trace.next_to_scan)->unref();
  }
}

// A holder that no message carries is alive.
void CycleCollector::find_holder(ScmRights& message) {
  UnixSock& holder = message.destination_->holder();
  CycleTrace& trace = trace_of(holder);
  if (trace.is_alive || !trace.references) return mark_sockets(message);
  message.holder_ = &holder;
  trace.messages.push_back(&message);
}

// Besides those with a dead holder, a message is garbage if it came just as its destination closed.
Ref<UnixSock> CycleCollector::sweep(ScmRights& message) {
  UnixSock* dead = message.holder_;
  leave_holder(message);
  if (!dead && message.destination_->state == Sock::State::kClosed) dead = message.destination_;
  return Ref<UnixSock>::upgrade(dead);
}

Ref<UnixSock> CycleCollector::step() {
  if (to_scan_) return scan_next(), nullptr;
  ScmRights* message = collecting_.advance();
  if (!message) {
    if (phase_ == Phase::kIdle) pass_++;
    phase_ =
        phase_ == Phase::kSweep ? Phase::kIdle : static_cast<Phase>(std::to_underlying(phase_) + 1);
    collecting_ = {messages_.front(), phase_ == Phase::kIdle ? 0 : count_};
  } else if (phase_ == Phase::kCount) {
    for_each_socket(*message, [&](UnixSocket& socket) { trace_of(socket.sock()).references++; });
  } else if (phase_ == Phase::kFindRoots) {
    for_each_socket(*message, [&](UnixSocket& socket) {
      if (socket.eager_count() > trace_of(socket.sock()).references) mark(socket.sock());
    });
  } else if (phase_ == Phase::kFindHolders) {
    find_holder(*message);
  } else {
    return sweep(*message);
  }
  return nullptr;
}

namespace {

constinit Guarded<CycleCollector> collector;

class Passes final : Timer, Work {
 public:
  void start_after(Nanoseconds delay) {
    cancel();  // waits for the last fire() to return
    start(monotonic_now() + delay);
  }
  static constexpr Nanoseconds kPeriod = 50 * kMillisecond;

 private:
  Nanoseconds fire(Nanoseconds) override { return queue(), kForever; }

  void run() override {
    Nanoseconds began = monotonic_now();
    do {
      Ref<UnixSock> dead = collector.lock()->step();
      if (dead) dead->discard_input();
      while (dead && dead->refuse_some_connections()) yield_point();
      yield_point();
    } while (!collector.lock()->is_between_passes());
    // A long list must not take over the core.
    if (collector.lock()->keep_running()) start_after(kPeriod + 20 * (monotonic_now() - began));
  }
};
constinit Passes passes;

}  // namespace

void start_tracking(ScmRights& message) {
  if (collector.lock()->add(message)) passes.start_after(Passes::kPeriod);
}

void stop_tracking(ScmRights& message) { collector.lock()->remove(message); }

void note_peek(ScmRights& message) { collector.lock()->mark_sockets(message); }

void add_socks_in_flight(SockSnapshot& snapshot) {
  collector.lock()->start_listing();
  while (collector.lock()->list_next(snapshot)) yield_point();
}
