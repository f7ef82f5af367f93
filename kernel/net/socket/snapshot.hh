// Finding every socket of a family, as /proc/net must.
//
// No list of sockets is kept, since each new one would have to write it. They are gathered from
// where they are referred to: tables of descriptors, the table of ports, listeners and messages.
// The cost falls on whoever asks.
#pragma once

#include "kernel/net/socket/sock.hh"
#include "kernel/sched/mutex.hh"

// The list runs through the socks themselves, so it needs no memory, and there is one at a time.
// All but add() may sleep.
class SockSnapshot : Pinned {
 public:
  SockSnapshot();
  ~SockSnapshot();

  // Unless it is there already, or has closed.
  void add(Sock& sock);
  // Adds those that a process has open.
  void add_open(bool (*is_wanted)(int family));

  // `Kind` is what they all are. The connections that wait at listeners come last.
  template <class Kind>
  void for_each(auto visit) {
    for (Sock* sock = socks_.front(); sock; sock = Socks::after(sock), yield_point()) {
      if (sock->state == Sock::State::kListening) sock->add_waiting_connections(*this);
      visit(static_cast<Kind&>(*sock));
    }
  }

 private:
  using Socks = List<Sock, &Sock::snapshot_link_>;
  Holding<Mutex> holding_;
  Socks socks_;  // counted
};
