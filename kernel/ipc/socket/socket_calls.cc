// The socket calls. They move arguments in and out, and leave the rest to the family.
#include "kernel/ipc/scratch.hh"
#include "kernel/ipc/socket/socket.hh"
#include "kernel/ipc/timeout.hh"
#include "kernel/proc/syscall.hh"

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

[[gnu::flatten, gnu::noinline]] Result<size_t> send_message(Socket& socket, const msghdr& header,
                                                            int flags) {
  Outgoing message = {.flags = flags};
  SocketAddress address;
  if (header.msg_name && header.msg_namelen) {
    int size = std::min(header.msg_namelen, _K_SS_MAXSIZE);
    address = TRY(SocketAddress::load(UserIn<u8>(header.msg_name), size));
    message.to = &address;
  }
  if (header.msg_iovlen > UIO_MAXIOV) return Error(EMSGSIZE);
  IoVectors vectors;
  IoBuffer from = TRY(vectors.load(UserIn<iovec>(header.msg_iov), header.msg_iovlen));
  from.dont_wait = flags & MSG_DONTWAIT;

  Scratch<u8, 128> scratch;
  if (header.msg_controllen > kMaxControl) return Error(ENOBUFS);
  if (header.msg_controllen) {
    std::span<u8> control = TRY(scratch.take(header.msg_controllen));
    TRY(UserIn<u8>(header.msg_control).read(control.data(), control.size()));
    message.control = control;
  }
  return socket.send(from, message);
}

[[gnu::flatten, gnu::noinline]] Result<size_t> receive_message(Socket& socket, u64 header_address,
                                                               int flags) {
  const msghdr header = TRY(UserIn<msghdr>(header_address).load());
  if (header.msg_name && header.msg_namelen < 0) return Error(EINVAL);
  if (header.msg_iovlen > UIO_MAXIOV) return Error(EMSGSIZE);
  IoVectors vectors;
  IoBuffer to = TRY(vectors.load(UserIn<iovec>(header.msg_iov), header.msg_iovlen));
  to.dont_wait = flags & MSG_DONTWAIT;

  SocketAddress from;
  Incoming message = {.flags = flags,
                      .from = header.msg_name ? &from : nullptr,
                      .control = UserOut<u8>(header.msg_control),
                      .control_room = header.msg_control ? header.msg_controllen : 0,
                      .result_flags = flags & MSG_CMSG_CLOEXEC};
  size_t size = TRY(socket.receive(to, message));

  if (header.msg_name) {
    UserInOut<int> capacity(header_address + offsetof(msghdr, msg_namelen));
    TRY(from.store(UserOut<u8>(header.msg_name), capacity));
  }
  u64 control_size = message.control.address() - header.msg_control;
  TRY(UserOut<u64>(header_address + offsetof(msghdr, msg_controllen)).store(control_size));
  TRY(UserOut<int>(header_address + offsetof(msghdr, msg_flags)).store(message.result_flags));
  return size;
}

// sendmmsg and recvmmsg. `transfer` is given the address of a msghdr.
Result<long> transfer_many(u64 headers, unsigned count, Nanoseconds deadline, auto transfer) {
  auto transfer_one = [&](u64 header) -> Result<> {
    return UserOut<u32>(header + offsetof(mmsghdr, msg_len)).store(TRY(transfer(header)));
  };
  unsigned done = 0;
  while (done < std::min<unsigned>(count, UIO_MAXIOV)) {
    Result<> outcome = transfer_one(headers + done * sizeof(mmsghdr));
    if (!outcome) return done ? Result<long>(done) : Error(outcome.error());
    done++;
    if (deadline != kForever && time_until(deadline) == 0) break;
    yield_point();
  }
  return done;
}

}  // namespace

REPEATABLE_SYSCALL(socket, int family, int type, int protocol) {
  return task.fds().add(TRY(SocketFamily::create(family, type, protocol)), type);
}

REPEATABLE_SYSCALL(socketpair, int family, int type, int protocol, UserOut<int> numbers) {
  Ref<Socket> first = TRY(SocketFamily::create(family, type, protocol));
  Ref<Socket> second = TRY(SocketFamily::create(family, type, protocol));
  TRY(first->pair_with(*second));
  FdReservation first_slot = TRY(task.fds().reserve(type));
  FdReservation second_slot = TRY(task.fds().reserve(type));
  const int pair[] = {first_slot.number(), second_slot.number()};
  TRY(numbers.write(pair, 2));
  first_slot.install(std::move(first));
  second_slot.install(std::move(second));
  return 0;
}

REPEATABLE_SYSCALL(bind, int fd, UserIn<u8> address, int size) {
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  return zero_or_error(socket->bind(TRY(SocketAddress::load(address, size))));
}

SYSCALL(connect, int fd, UserIn<u8> address, int size) {
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  return zero_or_error(socket->connect(TRY(SocketAddress::load(address, size))));
}

REPEATABLE_SYSCALL(listen, int fd, unsigned backlog) {
  return zero_or_error(TRY(hold_socket(task, fd))->listen(std::min<unsigned>(backlog, SOMAXCONN)));
}

SYSCALL(accept4, int fd, UserOut<u8> address, UserInOut<int> capacity, int flags) {
  Borrowed<Socket> listener = TRY(find_socket(task, fd));
  if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC | O_ANYFD)) return Error(EINVAL);
  FdReservation slot = TRY(task.fds().reserve(flags));
  SocketAddress peer;
  Ref<Socket> accepted = TRY(listener->accept(flags, peer));
  if (address) TRY(peer.store(address, capacity));
  return slot.install(std::move(accepted));
}

SYSCALL(accept, int fd, UserOut<u8> address, UserInOut<int> capacity) {
  return sys_accept4(task, fd, address, capacity, 0);
}

SYSCALL(shutdown, int fd, int how) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) return Error(EINVAL);
  return zero_or_error(socket->shut_down(how != SHUT_WR, how != SHUT_RD));
}

SYSCALL(getsockname, int fd, UserOut<u8> to, UserInOut<int> capacity) {
  SocketAddress address;
  TRY(TRY(find_socket(task, fd))->local_address(address));
  return zero_or_error(address.store(to, capacity));
}

SYSCALL(getpeername, int fd, UserOut<u8> to, UserInOut<int> capacity) {
  SocketAddress address;
  TRY(TRY(find_socket(task, fd))->peer_address(address));
  return zero_or_error(address.store(to, capacity));
}

SYSCALL(getsockopt, int fd, int level, int name, u64 address, UserInOut<int> capacity) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  int room = TRY(capacity.load());
  if (room < 0) return Error(EINVAL);
  OptionValue value(address, room);
  TRY(socket->get_option(level, name, value));
  return zero_or_error(capacity.store(value.size()));
}

REPEATABLE_SYSCALL(setsockopt, int fd, int level, int name, u64 address, int size) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  if (size < 0) return Error(EINVAL);
  return zero_or_error(socket->set_option(level, name, OptionValue(address, size)));
}

[[gnu::flatten]] SYSCALL(sendto, int fd, u64 data, size_t size, int flags, UserIn<u8> address,
                         int address_size) {
  IoBuffer from = TRY(IoBuffer::of_user(data, size));
  from.dont_wait = flags & MSG_DONTWAIT;
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  if (!address || !address_size) return socket->send(from, {.flags = flags});
  SocketAddress to = TRY(SocketAddress::load(address, address_size));
  return socket->send(from, {.flags = flags, .to = &to});
}

[[gnu::flatten]] SYSCALL(recvfrom, int fd, u64 data, size_t size, int flags, UserOut<u8> address,
                         UserInOut<int> capacity) {
  IoBuffer to = TRY(IoBuffer::of_user(data, size));
  to.dont_wait = flags & MSG_DONTWAIT;
  SocketAddress from;
  Incoming message = {.flags = flags, .from = address ? &from : nullptr};
  size = TRY(TRY(find_socket(task, fd))->receive(to, message));
  if (address) TRY(from.store(address, capacity));
  return size;
}

[[gnu::flatten]] SYSCALL(sendmsg, int fd, UserIn<msghdr> header, int flags) {
  Borrowed<Socket> socket = TRY(find_socket(task, fd));
  return send_message(*socket, TRY(header.load()), flags);
}

[[gnu::flatten]] SYSCALL(recvmsg, int fd, u64 header, int flags) {
  return receive_message(*TRY(find_socket(task, fd)), header, flags);
}

SYSCALL(sendmmsg, int fd, u64 headers, unsigned count, int flags) {
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  return transfer_many(headers, count, kForever, [&](u64 header) -> Result<size_t> {
    return send_message(*socket, TRY(UserIn<msghdr>(header).load()), flags);
  });
}

// As on Linux, the time limit is looked at only between messages.
SYSCALL(recvmmsg, int fd, u64 headers, unsigned count, int flags, UserInOut<timespec> timeout) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  Ref<Socket> socket = TRY(hold_socket(task, fd));
  long done = TRY(transfer_many(headers, count, deadline, [&](u64 header) {
    bool has_one = header != headers && (flags & MSG_WAITFORONE);
    return receive_message(*socket, header, has_one ? flags | MSG_DONTWAIT : flags);
  }));
  TRY(timeout.store_unless_null(to_timespec(time_until(deadline))));
  return done;
}
