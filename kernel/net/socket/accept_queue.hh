// The connections that wait at a listener for accept(). Each is the sock of the listener's end.
//
// Those from this machine are accepted in the order in which they were made, since a program can
// tell, and so they wait in one common list. Those from other machines have no order. Each waits in
// the lane of the core that it arrived on, as in Affinity-Accept (Pesterev and others, 2012).
// accept() takes from the common list, then from its own core's lane, and steals only if both are
// empty. A lane that nobody serves is moved to the common list by its next arrival. So while every
// core finds connections in its own lane, they share only lines that none writes.
//
// A listener closes by changing its state and then emptying the lists. An arrival looks at the
// state under its list's lock, so none comes after that. Lock order: a lane, the common list.
#pragma once

#include "kernel/net/socket/snapshot.hh"

// `Kind` is the listener's class, and has an `accept_link`.
template <class Kind>
class AcceptQueue : Pinned {
 public:
  // How many connections one step of a listener's close refuses.
  static constexpr unsigned kRefusalsInOneStep = 128;

  explicit AcceptQueue(Sock& listener) : listener_(listener) {}
  ~AcceptQueue() { delete lanes_.load(relaxed); }
  // Before it listens, for a listener that other machines can reach.
  Result<> add_lanes() {
    if (lanes()) return {};
    Lanes* fresh = TRY(or_no_memory(new Lanes{{}, TRY(HeapArray<Lane>::create(core_count()))}));
    if (Lanes* none = nullptr; !lanes_.compare_exchange_strong(none, fresh)) delete fresh;
    return {};
  }

  // size() reads a line of every core's, and so does empty() if nothing waits here.
  bool empty() const { return !has_waiting_here() && !lane_to_steal_from(); }
  bool has_waiting_here() const { return common_.size() || (lanes() && own_lane().size()); }
  unsigned size() const {
    unsigned total = common_.size();
    for (const Lane& lane : all_lanes()) total += lane.size();
    return total;
  }

  unsigned backlog() const { return backlog_.load(relaxed); }
  bool is_full() const { return common_.size() > backlog(); }
  // The lanes divide the backlog among them, with a floor.
  bool is_full_here() const {
    constexpr unsigned kFloor = 16;
    unsigned share = std::max(backlog() / core_count(), std::min(backlog(), kFloor));
    return own_lane().size() > share || own_lane().size() + common_.size() > backlog();
  }
  bool is_open() const {
    return listener_.state == Sock::State::kListening && !listener_.receive_shut;
  }
  bool is_open_with(unsigned backlog) const { return is_open() && this->backlog() == backlog; }
  void set_backlog(unsigned backlog) {
    Holding locked(common_.lock);
    backlog_.store(backlog, relaxed);
  }
  // Whoever makes room after this has returned false sees all that the caller did before.
  bool has_room() {
    Holding locked(common_.lock);
    return !is_full();
  }

  // Makes the connection, unless the queue is full.
  Result<bool> offer(Kind& connection) {
    if (Holding locked(common_.lock); true) {
      if (!is_open()) return Error(ECONNREFUSED);
      if (is_full()) return false;
      common_.push(Ref(connection));
    }
    announce();
    return true;
  }
  // Whether or not it is full. The caller knows that the listener has yet to empty it.
  void add(Ref<Kind> connection) {
    if (Holding locked(common_.lock); true) common_.push(std::move(connection));
    announce();
  }
  // Whether or not it is full.
  Result<> add_to_lane(Kind& connection) {
    constexpr Nanoseconds kLongestNeglect = 20 * kMillisecond;
    Lane& lane = own_lane();
    if (Holding locked(lane.lock); true) {
      if (!is_open()) return Error(ECONNREFUSED);
      Nanoseconds now = monotonic_now();
      if (!lane.size()) lane.waiting_since.store(now, relaxed);
      lane.push(Ref(connection));
      if (now - lane.waiting_since.load(relaxed) > kLongestNeglect) {
        Holding also(common_.lock);
        if (is_open()) common_.take_all_from(lane);
      }
    }
    announce();
    return {};
  }

  Result<Ref<Kind>> accept(Blocking& blocking) {
    for (;;) {
      if (listener_.state != Sock::State::kListening) return Error(EINVAL);
      if (Ref<Kind> connection = pop()) {
        if (blocking.has_waited() && !empty()) announce();
        return connection;
      }
      if (listener_.receive_shut && blocking.may_wait()) return Error(EINVAL);
      TRY(wait(blocking));
    }
  }
  // For an accept() that fails after all.
  void put_back(Ref<Kind> connection) {
    if (Holding locked(common_.lock); listener_.state == Sock::State::kListening) {
      common_.connections.push_front(connection.leak());
      common_.count(1);
    }
    connection ? connection->close(Sock::Close::kAbrupt) : announce();
  }
  // The listener's state has changed, and it has woken its own queue.
  void wake_acceptors() {
    if (!lanes()) return;
    for (Lane& lane : all_lanes()) lane.acceptors.wake_all();
  }

  // False once the queue is empty.
  bool refuse_some() {
    unsigned refused = 0;
    auto refuse_from = [&](Waiting& waiting) {
      for (; refused < kRefusalsInOneStep; refused++) {
        Ref<Kind> connection = waiting.pop();
        if (!connection) return;
        connection->close(Sock::Close::kAbrupt);
      }
    };
    for (Lane& lane : all_lanes()) refuse_from(lane);
    refuse_from(common_);
    return refused == kRefusalsInOneStep;
  }

  void add_to(SockSnapshot& snapshot) {
    for (Lane& lane : all_lanes()) lane.add_to(snapshot);
    common_.add_to(snapshot);
  }

 private:
  struct Waiting {
    unsigned size() const { return length.load(relaxed); }
    // The caller of these three holds the locks.
    void count(int change) { length.store(size() + change, relaxed); }
    void push(Ref<Kind> connection) {
      connection->state.store(Sock::State::kConnected, release);
      connections.push_back(connection.leak());
      count(1);
    }
    void take_all_from(Waiting& other) {
      connections.take_all_from(other.connections);
      count(other.length.exchange(0, relaxed));
    }

    Ref<Kind> pop() {
      Holding locked(lock);
      if (connections.empty()) return nullptr;
      count(-1);
      return Ref<Kind>::adopt(connections.pop_front());
    }
    void add_to(SockSnapshot& snapshot) {
      Holding locked(lock);
      for (Kind& connection : connections) snapshot.add(connection);
    }

    SpinLock lock;
    std::atomic<unsigned> length = 0;
    List<Kind, &Kind::accept_link> connections;  // counted
  };

  struct alignas(kCacheLine) Lane : Waiting {
    std::atomic<Nanoseconds> waiting_since = 0;  // when it was last empty, or served
    alignas(kCacheLine) WaitQueue acceptors;
  };

  struct Lanes : SlabAllocated<Lanes> {
    const HeapArray<Lane> of_core;
    // A bit for each lane on which an acceptor has ever slept.
    std::array<std::atomic<u64>, kMaxCores / 64> attended{};
  };

  Lanes* lanes() const { return lanes_.load(acquire); }  // pairs with add_lanes()
  std::span<Lane> all_lanes() const { return lanes() ? lanes()->of_core : std::span<Lane>(); }
  Lane& own_lane() const { return lanes()->of_core[this_core()]; }

  // The one that has waited longest.
  Lane* lane_to_steal_from() const {
    Lane* best = nullptr;
    for (Lane& lane : all_lanes()) {
      if (lane.size() && (!best || lane.waiting_since < best->waiting_since)) best = &lane;
    }
    return best;
  }

  Ref<Kind> pop() {
    if (common_.size()) return common_.pop();
    if (!lanes()) return nullptr;
    Lane* lane = own_lane().size() ? &own_lane() : lane_to_steal_from();
    if (lane && lane->size() > 1) lane->waiting_since.store(monotonic_now(), relaxed);
    return lane ? lane->pop() : nullptr;
  }

  Result<> wait(Blocking& blocking) {
    auto is_worth_trying = [&] { return !empty() || !is_open(); };
    if (!empty()) return {};
    if (!lanes() || !blocking.may_wait())
      return blocking.until(listener_.readable, is_worth_trying);
    std::atomic<u64>& word = lanes()->attended[this_core() / 64];
    if (u64 bit = u64{1} << this_core() % 64; !(word.load(relaxed) & bit)) word |= bit;
    return blocking.until(own_lane().acceptors, is_worth_trying);
  }

  // Tells all who poll, and wakes one acceptor: this core's, if it has one asleep.
  void announce() {
    listener_.readable.wake_one(kInputReady);
    if (!lanes()) return;
    auto wake = [](Lane& lane) {
      return lane.acceptors.has_listeners() && (lane.acceptors.wake_one(kInputReady), true);
    };
    if (wake(own_lane())) return;
    for (unsigned word = 0; word * 64 < core_count(); word++) {
      for (unsigned bit : SetBits(lanes()->attended[word].load(relaxed))) {
        if (wake(lanes()->of_core[word * 64 + bit])) return;
      }
    }
  }

  Sock& listener_;
  std::atomic<Lanes*> lanes_ = nullptr;
  Waiting common_;
  std::atomic<unsigned> backlog_ = 0;  // written under that list's lock
};
