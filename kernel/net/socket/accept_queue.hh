// The connections that wait at a listener for accept(). Each is the sock of the listener's end.
//
// A listener closes by changing its state and then emptying the queue. offer() looks at the state
// under the queue's lock, so no connection arrives after that.
#pragma once

#include "kernel/net/socket/snapshot.hh"

// `Kind` is the listener's class, and has an `accept_link`.
template <class Kind>
class AcceptQueue : Pinned {
 public:
  // How many connections one step of a listener's close refuses.
  static constexpr unsigned kRefusalsInOneStep = 128;

  explicit AcceptQueue(Sock& listener) : listener_(listener) {}

  unsigned size() const { return size_.load(relaxed); }
  unsigned backlog() const { return backlog_.load(relaxed); }
  bool is_full() const { return size() > backlog(); }
  bool is_open() const {
    return listener_.state == Sock::State::kListening && !listener_.receive_shut;
  }
  bool is_open_with(unsigned backlog) const { return is_open() && this->backlog() == backlog; }
  void set_backlog(unsigned backlog) {
    auto locked = connections_.lock();
    backlog_.store(backlog, relaxed);
  }
  // Whoever makes room after this has returned false sees all that the caller did before.
  bool has_room() {
    auto locked = connections_.lock();
    return !is_full();
  }

  // Makes the connection, unless the queue is full.
  Result<bool> offer(Kind& connection) {
    if (auto connections = connections_.lock(); true) {
      if (!is_open()) return Error(ECONNREFUSED);
      if (is_full()) return false;
      link(*connections, Ref(connection));
    }
    listener_.readable.wake_one(kInputReady);
    return true;
  }
  // Whether or not it is full. The caller knows that the listener has yet to empty it.
  void add(Ref<Kind> connection) {
    link(*connections_.lock(), std::move(connection));
    listener_.readable.wake_one(kInputReady);
  }

  Result<Ref<Kind>> accept(Blocking& blocking) {
    for (;;) {
      if (listener_.state != Sock::State::kListening) return Error(EINVAL);
      if (Ref<Kind> connection = size() ? pop() : nullptr) {
        if (blocking.has_waited() && size()) listener_.readable.wake_one(kInputReady);
        return connection;
      }
      if (listener_.receive_shut && blocking.may_wait()) return Error(EINVAL);
      TRY(blocking.until(listener_.readable, [&] { return size() || !is_open(); }));
    }
  }
  // For an accept() that fails after all.
  void put_back(Ref<Kind> connection) {
    if (auto connections = connections_.lock(); listener_.state == Sock::State::kListening) {
      connections->push_front(connection.leak());
      size_.store(size() + 1, relaxed);
    }
    connection ? connection->close(Sock::Close::kAbrupt) : listener_.readable.wake_one(kInputReady);
  }

  // False once the queue is empty.
  bool refuse_some() {
    for (unsigned count = 0; count < kRefusalsInOneStep; count++) {
      Ref<Kind> connection = pop();
      if (!connection) return false;
      connection->close(Sock::Close::kAbrupt);
    }
    return true;
  }

  void add_to(SockSnapshot& snapshot) {
    auto connections = connections_.lock();
    for (Kind& connection : *connections) snapshot.add(connection);
  }

 private:
  using Connections = List<Kind, &Kind::accept_link>;  // counted

  void link(Connections& connections, Ref<Kind> connection) {
    connection->state.store(Sock::State::kConnected, release);
    connections.push_back(connection.leak());
    size_.store(size() + 1, relaxed);
  }
  Ref<Kind> pop() {
    auto connections = connections_.lock();
    if (connections->empty()) return nullptr;
    size_.store(size() - 1, relaxed);
    return Ref<Kind>::adopt(connections->pop_front());
  }

  Sock& listener_;
  Guarded<Connections> connections_;
  std::atomic<unsigned> size_ = 0, backlog_ = 0;  // written under that lock
};
