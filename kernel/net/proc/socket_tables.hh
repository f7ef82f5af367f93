// The files of /proc/net that list sockets.
#pragma once

#include "kernel/lib/format.hh"

void print_sockets(TextSink& text, int family, int protocol);
template <int kFamily, int kProtocol>
void print_sockets_of(TextSink& text) {
  print_sockets(text, kFamily, kProtocol);
}
void print_unix_sockets(TextSink& text);
// sockstat and sockstat6.
void print_socket_counts(TextSink& text);
void print_ipv6_socket_counts(TextSink& text);
