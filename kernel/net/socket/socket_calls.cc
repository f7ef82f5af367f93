// The socket calls. They move arguments in and out, and leave the rest to the family.
#include "kernel/net/socket/socket_calls.hh"

#include "kernel/ipc/wait/timeout.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr size_t kMaxControl = 131072;  // as on Linux

Result<Borrowed<Socket>> find_socket(Task& task, int fd) {
  Socket* socket = TRY(task.fds().get(fd))->as<Socket>();
  if (!socket) return Error(ENOTSOCK);
  return Borrowed(socket);
}

// For the calls that change a socket's state, during which it must not close.
Result<Ref<Socket>> hold_socket(Task& task, int fd) {
  auto socket = Ref<Socket>::upgrade(TRY(find_socket(task, fd)));
  if (!socket) return Error(EBADF);
  return socket;
}

// Shows that a result can be stored there later, by storing what is there already.
template <class T>
Result<> check_writable(u64 address) {
  UserInOut<T> place(address);
  return place.store(TRY(place.load()));
}

// For one message of several, whose failure has had no effect. The caller holds the socket.
Result<> retry_while_blocked(auto transfer) {
  for (;;) {
    Result<> outcome = transfer();
    if (outcome.error() != EFAULT || !is_blocked() || !await_blocker()) return outcome;
  }
}

// `is_whole` is cleared if a stream takes only part of the message.
[[gnu::flatten, gnu::noinline]] Result<size_t> send_message(Socket& socket, const msghdr& header,
                                                            int flags, bool* is_whole = nullptr) {
  LoadedMessage loaded;
  IoBuffer from = TRY(loaded.load(header, flags));
  size_t wanted = from.remaining(), size = TRY(socket.send(from, loaded.message));
  if (is_whole) *is_whole = size == wanted;
  return size;
}

// The end of a msghdr, which a receiver writes.
struct [[gnu::packed]] Receipt {
  u64 control_size;
  int flags;
  bool operator==(const Receipt&) const = default;
};

[[gnu::flatten, gnu::noinline]] Result<size_t> receive_at(Socket& socket, u64 header_address,
                                                          int flags, bool can_report = true) {
  const msghdr header = TRY(UserIn<msghdr>(header_address).load());
  TRY(check_header_to_receive(header));
  IoVectors vectors;
  IoBuffer to = TRY(vectors.load(UserIn<iovec>(header.msg_iov), header.msg_iovlen));
  to.dont_wait = flags & MSG_DONTWAIT;
  return receive_message(socket, header, header_address, to, flags, can_report);
}

Result<long> report_address(const SocketAddress& address, AddressOut out) {
  TRY(out.prepare(address.bytes()));
  return zero_or_error(out.finish());
}

}  // namespace

Result<IoBuffer> LoadedMessage::load(const msghdr& header, int flags) {
  message.flags = flags;
  if (header.msg_name && header.msg_namelen) {
    int size = std::min(header.msg_namelen, _K_SS_MAXSIZE);
    address_ = TRY(SocketAddress::load(UserIn<u8>(header.msg_name), size));
    message.to = &address_;
  }
  if (header.msg_iovlen > UIO_MAXIOV) return Error(EMSGSIZE);
  IoBuffer from = TRY(vectors_.load(UserIn<iovec>(header.msg_iov), header.msg_iovlen));
  from.dont_wait = flags & MSG_DONTWAIT;

  if (header.msg_controllen >= kMaxControl) return Error(ENOBUFS);
  if (header.msg_controllen) {
    std::span<u8> control = TRY(control_.take(header.msg_controllen));
    TRY(UserIn<u8>(header.msg_control).read(control.data(), control.size()));
    message.control = control;
  }
  return from;
}

Result<size_t> receive_message(Socket& socket, const msghdr& header, u64 header_address,
                               IoBuffer& to, int flags, bool can_report) {
  UserOut<Receipt> receipt(header_address + offsetof(msghdr, msg_controllen));
  const Receipt before = {header.msg_controllen, header.msg_flags};
  if (!can_report || !receipt.store(before)) [[unlikely]] {
    if (is_blocked()) return Error(EFAULT);
    IncomingMessage peek = {.flags = flags | MSG_PEEK};
    TRY(socket.receive(to, peek));
    return Error(EFAULT);
  }

  UserInOut<int> capacity(header_address + offsetof(msghdr, msg_namelen));
  IncomingMessage message = {.flags = flags,
                             .from = {UserOut<u8>(header.msg_name), capacity},
                             .control = UserOut<u8>(header.msg_control),
                             .control_room = header.msg_control ? header.msg_controllen : 0,
                             .result_flags = flags & MSG_CMSG_CLOEXEC};
  size_t size = TRY(socket.receive(to, message));
  if (message.from) TRY(message.from.finish());
  const Receipt after = {message.control.address() - header.msg_control, message.result_flags};
  if (after != before) TRY(receipt.store(after));
  return size;
}

REPEATABLE_SYSCALL(socket, int family, int type, int protocol) {
  return task.fds().add(TRY(SocketFamily::create(family, type, protocol)), type);
}

REPEATABLE_SYSCALL(socketpair, int family, int type, int protocol, UserOut<int> numbers) {
  if (type & ~(SOCK_TYPE_MASK | SocketFamily::kFlags)) return Error(EINVAL);
  FdReservation first_slot = TRY(task.fds().reserve(type));
  FdReservation second_slot = TRY(task.fds().reserve(type));
  const int pair[] = {first_slot.number(), second_slot.number()};
  TRY(numbers.write(pair, 2));
  Ref<Socket> first = TRY(SocketFamily::create(family, type, protocol));
  Ref<Socket> second = TRY(SocketFamily::create(family, type, protocol));
  TRY(first->pair_with(*second));
  first_slot.install(std::move(first));
  second_slot.install(std::move(second));
  return 0;
}

REPEATABLE_SYSCALL(bind, int fd, UserIn<u8> address, int size) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  return zero_or_error(socket->bind(TRY(SocketAddress::load(address, size))));
}

REPEATABLE_SYSCALL(connect, int fd, UserIn<u8> address, int size) {
  Result<Borrowed<Socket>> socket = find_socket(task, fd);
  if (socket.error() == EBADF) return Error(EBADF);
  SocketAddress to = TRY(SocketAddress::load(address, size));
  return zero_or_error(TRY(socket)->connect(to));
}

REPEATABLE_SYSCALL(listen, int fd, unsigned backlog) {
  return zero_or_error(listen_on(*TRY(find_socket(task, fd)), backlog));
}

REPEATABLE_SYSCALL(accept4, int fd, UserOut<u8> address, UserInOut<int> capacity, int flags) {
  Borrowed<Socket> listener = TRY(task.fds().get(fd))->as<Socket>();
  if (flags & ~kAcceptFlags) return Error(EINVAL);
  // EMFILE comes before the other errors, but cannot arise while the highest descriptor is free.
  if (u64 limit = task.process().limit(RLIMIT_NOFILE);
      listener && limit > 0 && !task.fds().get_any(limit - 1)) {
    TRY(listener->check_for_connection());
  }
  FdReservation slot = TRY(task.fds().reserve(flags));
  if (!listener) return Error(ENOTSOCK);
  return slot.install(TRY(accept_from(*listener, flags, {address, capacity})));
}

REPEATABLE_SYSCALL(accept, int fd, UserOut<u8> address, UserInOut<int> capacity) {
  return sys_accept4(task, fd, address, capacity, 0);
}

SYSCALL(shutdown, int fd, int how) {
  return zero_or_error(shut_down_as(*TRY(hold_socket(task, fd)), how));
}

SYSCALL(getsockname, int fd, UserOut<u8> to, UserInOut<int> capacity) {
  SocketAddress address;
  TRY(TRY(find_socket(task, fd))->local_address(address));
  return report_address(address, {to, capacity});
}

SYSCALL(getpeername, int fd, UserOut<u8> to, UserInOut<int> capacity) {
  SocketAddress address;
  TRY(TRY(find_socket(task, fd))->peer_address(address));
  return report_address(address, {to, capacity});
}

SYSCALL(getsockopt, int fd, int level, int name, UserOut<u8> to, UserInOut<int> capacity) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  if (level != SOL_SOCKET) TRY(socket->check_level(level));
  int room = TRY(capacity.load());
  if (room < 0) return Error(EINVAL);
  return zero_or_error(socket->get_option(level, name, OptionOut(to, capacity, room, level)));
}

REPEATABLE_SYSCALL(setsockopt, int fd, int level, int name, u64 address, int size) {
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  if (size < 0) return Error(EINVAL);
  return zero_or_error(socket->set_option(level, name, OptionIn(address, size)));
}

[[gnu::flatten]] REPEATABLE_SYSCALL(sendto, int fd, u64 data, size_t size, int flags,
                                    UserIn<u8> address, int address_size) {
  IoBuffer from = TRY(IoBuffer::of_user(data, size));
  from.dont_wait = flags & MSG_DONTWAIT;
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  if (!address) return socket->send(from, {.flags = flags});
  SocketAddress to = TRY(SocketAddress::load(address, address_size));
  return socket->send(from, {.flags = flags, .to = &to});
}

[[gnu::flatten]] SYSCALL(recvfrom, int fd, u64 data, size_t size, int flags, UserOut<u8> address,
                         UserInOut<int> capacity) {
  IoBuffer to = TRY(IoBuffer::of_user(data, size));
  to.dont_wait = flags & MSG_DONTWAIT;
  IncomingMessage message = {.flags = flags, .from = {address, capacity}};
  size = TRY(TRY(find_socket(task, fd))->receive(to, message));
  if (address) TRY(message.from.finish());
  return size;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(sendmsg, int fd, UserIn<msghdr> header, int flags) {
  if (flags & MSG_CMSG_COMPAT) return Error(EINVAL);
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  return send_message(*socket, TRY(header.load()), flags);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(recvmsg, int fd, u64 header, int flags) {
  if (flags & MSG_CMSG_COMPAT) return Error(EINVAL);
  return receive_at(*TRY(find_socket(task, fd)), header, flags);
}

// It stops after a message that is cut short, or the next would follow half of it.
REPEATABLE_SYSCALL(sendmmsg, int fd, u64 headers, unsigned count, int flags) {
  if (flags & MSG_CMSG_COMPAT) return Error(EINVAL);
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  bool is_whole = true;
  auto send_one = [&](u64 header) -> Result<> {
    u64 length = header + offsetof(mmsghdr, msg_len);
    TRY(check_writable<u32>(length));
    size_t size = TRY(send_message(*socket, TRY(UserIn<msghdr>(header).load()), flags, &is_whole));
    return UserOut<u32>(length).store(size);
  };
  unsigned done = 0;
  for (; is_whole && done < std::min<unsigned>(count, UIO_MAXIOV); done++, yield_point()) {
    Result<> sent = retry_while_blocked([&] { return send_one(headers + done * sizeof(mmsghdr)); });
    if (!sent) return done ? Result<long>(done) : Error(sent.error());
  }
  return done;
}

// As on Linux, the time limit is looked at only between messages, and an error that follows a
// message is left for the next call.
REPEATABLE_SYSCALL(recvmmsg, int fd, u64 headers, unsigned count, int flags,
                   UserInOut<timespec> timeout) {
  if (flags & MSG_CMSG_COMPAT) return Error(EINVAL);
  Nanoseconds deadline = TRY(deadline_from(timeout));
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  if (int error = flags & MSG_ERRQUEUE ? 0 : socket->sock().take_error()) return Error(error);
  bool can_report_time = !timeout || check_writable<timespec>(timeout.address());
  if (!can_report_time && is_blocked()) return Error(EFAULT);
  auto receive_one = [&](u64 header) -> Result<> {
    u64 length = header + offsetof(mmsghdr, msg_len);
    bool can_report = can_report_time && check_writable<u32>(length);
    return UserOut<u32>(length).store(TRY(receive_at(*socket, header, flags, can_report)));
  };
  unsigned done = 0;
  for (bool goes_on = true; goes_on && done < count; done++, yield_point()) {
    u64 header = headers + done * sizeof(mmsghdr);
    if (int error = retry_while_blocked([&] { return receive_one(header); }).error()) {
      if (!done) return Error(error);
      if (error != EAGAIN && error != EINTR && error != ENOMEM && error < ERESTARTSYS)
        socket->sock().error = error;
      break;
    }
    if (flags & MSG_WAITFORONE) flags |= MSG_DONTWAIT;
    bool was_urgent = flags & MSG_OOB && socket->sock().type == SOCK_STREAM;
    goes_on = !was_urgent && (deadline == kForever || time_until(deadline) > 0);
  }
  if (done) TRY(timeout.store_unless_null(to_timespec(time_until(deadline))));
  return done;
}
