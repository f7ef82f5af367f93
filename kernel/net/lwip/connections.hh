// One shard's TCP connections.
//
// lwIP keeps them in lists, which it walks for every segment and at every tick. We leave those
// lists empty, and show lwIP only the one connection that a segment or a tick is for. They are
// found in a tree instead. Only those that are awake get ticks. The rest doze until they are used,
// or until their next keep-alive or the end of their TIME-WAIT. So an idle connection costs no
// time.
#pragma once

#include "kernel/lib/tree.hh"
#include "kernel/net/lwip/glue.hh"
#include "kernel/time/timer.hh"

namespace lwip {

inline constexpr Nanoseconds kFastTick = TCP_FAST_INTERVAL * kMillisecond,
                             kSlowTick = TCP_SLOW_INTERVAL * kMillisecond;

// lwIP gets one of these whenever it allocates a control block.
class Connection final : public tcp_pcb, Timer, public SlabAllocated<Connection> {
 public:
  static Connection& of(tcp_pcb& pcb) { return static_cast<Connection&>(pcb); }

 private:
  friend class Connections;
  static bool precedes(const Connection& one, const Connection& other) {
    return one.tuple_ < other.tuple_;
  }
  Nanoseconds fire(Nanoseconds now) override;
  Nanoseconds next_need(Nanoseconds now) const;

  TreeLink<Connection> tree_link_;
  FourTuple tuple_;  // its ports are zero until it is in the tree
  ListLink<Connection> awake_link_, age_link_;
  bool is_awake_ = false;
  tcp_state aged_as_ = CLOSED;  // or SYN_RCVD or TIME_WAIT, for the list that it is in
};

// The caller of all of this is in the shard.
class Connections : Pinned {
 public:
  Connection* create();
  void destroy(Connection& connection);

  Connection* find(const FourTuple& tuple) const;
  bool has_local_port(u16 port) const;

  // Calls `step`, while lwIP's lists hold only the connection, if there is one. Then it files the
  // connection that they hold, which may be a new one.
  void showing(Connection* connection, auto step) {
    if (connection) show(*connection);
    step();
    file_what_is_shown();
  }

  // Before anything that could start one of the connection's timers.
  void wake(Connection& connection) {
    if (!connection.is_awake_) rouse(connection);
  }
  void wake_all();
  bool any_awake() const { return !awake_.empty(); }
  bool any_dozing() const { return !dozing_.empty(); }

  // Starts a tick, unless one is unfinished, and gives it to some connections. True if any are
  // left.
  bool tick(Nanoseconds now);

 private:
  friend class Connection;
  // The oldest of these is forgotten when there are too many.
  struct Aging {
    List<Connection, &Connection::age_link_> oldest_first;
    unsigned count = 0;
  };

  void show(Connection& connection);
  void file_what_is_shown();
  void set_age_class(Connection& connection, tcp_state state);
  Aging& aging(tcp_state state) { return state == SYN_RCVD ? half_open_ : time_wait_; }
  void rouse(Connection& connection);
  void add_to_awake(Connection& connection);
  void give_tick(Connection& connection, Nanoseconds now);

  Tree<Connection, &Connection::tree_link_, Connection::precedes> tree_;
  List<Connection, &Connection::awake_link_> awake_;
  Connection* next_to_tick_ = nullptr;  // those after it in `awake_` are due too
  bool is_slow_tick_ = false;
  TimerHeap dozing_;
  Aging half_open_, time_wait_;
};

}  // namespace lwip
