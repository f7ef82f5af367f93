// The parts of the socket calls that come after a descriptor has been looked up.
#pragma once

#include "kernel/mem/scratch_array.hh"
#include "kernel/net/socket/socket.hh"

inline Result<> listen_on(Socket& socket, unsigned backlog) {
  return socket.listen(std::min<unsigned>(backlog, SOMAXCONN));
}

inline constexpr int kAcceptFlags = SOCK_NONBLOCK | SOCK_CLOEXEC | O_ANYFD;
inline Result<Ref<Socket>> accept_from(Socket& listener, int flags, AddressOut peer) {
  Ref<Socket> accepted = TRY(listener.accept(flags, peer));
  if (peer) TRY(peer.finish());
  return accepted;
}

// The caller holds the socket.
inline Result<> shut_down_as(Socket& socket, int how) {
  if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) return Error(EINVAL);
  return socket.shut_down(how != SHUT_WR, how != SHUT_RD);
}

// A copy of all that a msghdr for sending points to, except the bytes themselves.
class LoadedMessage : Pinned {
 public:
  // Gives the bytes.
  Result<IoBuffer> load(const msghdr& header, int flags);

  OutgoingMessage message;

 private:
  SocketAddress address_;
  IoVectors vectors_;
  ScratchArray<u8, 128> control_;
};

inline Result<> check_header_to_receive(const msghdr& header) {
  if (header.msg_name && header.msg_namelen < 0) return Error(EINVAL);
  return header.msg_iovlen > UIO_MAXIOV ? Error(EMSGSIZE) : Result<>();
}
// The header has been read from `header_address`, and the results go there. If they have nowhere to
// go, this fails as it would on Linux, but only peeks.
Result<size_t> receive_message(Socket& socket, const msghdr& header, u64 header_address,
                               IoBuffer& to, int flags, bool can_report = true);
