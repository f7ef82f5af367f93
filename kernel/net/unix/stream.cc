// Sending and receiving on Unix stream sockets.
#include "kernel/net/unix/unix_socket.hh"

Result<size_t> UnixStreamSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  UnixSock* peer = sock_->unix_peer();
  OwnedParcel parcel;
  if (!message.control.empty()) TRY(parcel.pack(message));
  if (message.flags & MSG_OOB && !from.remaining()) return Error(EOPNOTSUPP);
  if (message.has_address()) return Error(peer ? EISCONN : EOPNOTSUPP);
  if (!peer) return Error(ENOTCONN);
  TRY(address(parcel, *peer));
  Blocking blocking(*this, from, options_.send_timeout);
  return sock_->send_bytes(*peer, from, message.flags, parcel, blocking);
}

Result<size_t> UnixStreamSocket::receive_slowly(IoBuffer& to, IncomingMessage& message) {
  UnixSock* peer = sock_->unix_peer();
  if (!peer) return Error(EINVAL);
  message.flags &= ~MSG_TRUNC;  // only TCP discards
  if (message.flags & MSG_OOB) return sock_->receive_urgent(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  return sock_->receive_bytes(*peer, to, message, receive_target(to, message), blocking);
}
