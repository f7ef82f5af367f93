#include "kernel/net/socket/message.hh"
#include "kernel/time/clock.hh"

Result<> AddressOut::prepare(std::span<const u8> address) {
  int room = TRY(capacity_.load());
  if (room < 0) return Error(EINVAL);
  if (size_t count = std::min<size_t>(room, address.size())) TRY(to_.write(address.data(), count));
  TRY(capacity_.store(room));
  room_ = room, size_ = address.size();
  return {};
}

void IncomingMessage::add_control(int level, int type, std::span<const u8> data) {
  size_t size = std::min(sizeof(cmsghdr) + data.size(), control_room);
  if (size < sizeof(cmsghdr) + data.size()) result_flags |= MSG_CTRUNC;
  if (size < sizeof(cmsghdr)) return;
  if (!UserOut<cmsghdr>(control.address()).store({size, level, type})) return;
  if (!(control + sizeof(cmsghdr)).write(data.data(), size - sizeof(cmsghdr))) return;
  size = std::min(round_up(size, alignof(cmsghdr)), control_room);
  control = control + size;
  control_room -= size;
}

void IncomingMessage::add_timestamp(int option, Nanoseconds arrival) {
  if (!option) return;
  Nanoseconds time = arrival ?: wall_clock_now();
  option == SO_TIMESTAMP ? add_control(SOL_SOCKET, option, bytes_of(to_timeval(time)))
                         : add_control(SOL_SOCKET, option, bytes_of(to_timespec(time)));
}
