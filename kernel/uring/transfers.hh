// Reading and writing, with a request or without.
#pragma once

#include "kernel/net/socket/socket.hh"
#include "kernel/uring/completion_queue.hh"

namespace uring {

// Runs an entry that is a plain transfer, if it can finish now, and gives its outcome. Otherwise it
// returns false, and has done nothing but move `moved` bytes, which it sets only if there are some.
// The entry is the program's, so each field is read once.
bool transfer_at_once(Task& task, Ring& ring, const volatile io_uring_sqe& entry, Outcome& outcome,
                      size_t& moved);
// The same for an entry of the kernel's own making, whose file has been found.
bool transfer_at_once(Task& task, File& file, const io_uring_sqe& entry, Outcome& outcome,
                      size_t& moved);

// As preadv2 and pwritev2, but a file that has no offsets ignores the one given. Unless it may
// wait, it can fail with EAGAIN or kWaitsForDisk, or stop short and leave a blocker.
Result<size_t> attempt_transfer(Task& task, File& file, u32 access, IoBuffer& buffer, i64 offset,
                                int flags, bool may_wait);

inline Result<Socket*> socket_of(const Request& request) {
  Socket* socket = request.file->as<Socket>();
  return socket ? Result(socket) : Error(ENOTSOCK);
}

// Only a stream that has filled the buffer can have had more.
inline u32 flags_after_receiving(Socket& socket, const IoBuffer& buffer) {
  bool has_more = !buffer.remaining() && socket.sock().type == SOCK_STREAM && socket.unread();
  return has_more ? IORING_CQE_F_SOCK_NONEMPTY : 0;
}

// Copies a request's iovecs, of which there is just one if it selects a buffer. Returns the most
// that it may then take of that buffer.
Result<size_t> load_vectors(Request& request, IoVectors& storage, u64 address, size_t count);

}  // namespace uring
