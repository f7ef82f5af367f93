// Closing the Unix sockets that are open only because they are in flight to one another.
#pragma once

#include "kernel/net/socket/snapshot.hh"
#include "kernel/net/unix/rights.hh"

// What the collector notes in each sock, under its lock.
struct CycleTrace {
  u64 pass = 0;  // the rest is about this one
  bool is_alive = false;
  i64 references = 0;                                 // from messages
  List<ScmRights, &ScmRights::trace_link_> messages;  // that are reachable if the sock is
  UnixSock* next_to_scan = nullptr;
};

// For a message that carries Unix sockets. The caller of the first holds no lock.
void start_tracking(ScmRights& message);
void stop_tracking(ScmRights& message);
// Its files have been copied out. The caller still has the lock of the queue that it is in.
void note_peek(ScmRights& message);

// It may sleep.
void add_socks_in_flight(SockSnapshot& snapshot);
