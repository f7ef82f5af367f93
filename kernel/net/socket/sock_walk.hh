// Finding every socket, for /proc/net.
//
// No list of sockets is kept, since each new one would have to write it. They are found where
// they are referred to: in tables of descriptors, in the table of ports, at listeners, and in
// messages. The cost falls on whoever asks.
#pragma once

#include "kernel/net/socket/sock.hh"

// Visits each port of a Unix socket, or of a TCP or UDP socket, once. `visit` must not sleep.
enum class Domain : bool { kUnix, kInternet };
void for_each_port(Domain domain, void (*visit)(Sock&, void*), void* context);

template <class Visit>
void for_each_port(Domain domain, Visit visit) {
  for_each_port(domain, [](Sock& sock, void* self) { (*static_cast<Visit*>(self))(sock); }, &visit);
}
