// NETLINK_ROUTE sockets, as far as C libraries and `ip` use them to list the interfaces, their
// addresses and the routes. A request is answered as it is sent.
#include <linux/rtnetlink.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/mem/scratch_array.hh"
#include "kernel/net/address/ipv6.hh"
#include "kernel/net/interface/interface_info.hh"
#include "kernel/net/socket/datagram_sock.hh"
#include "kernel/net/socket/socket.hh"
#include "kernel/task/task.hh"

namespace {

constexpr int AF_NETLINK = 16, SOL_NETLINK = 270;
constexpr sockaddr_nl kKernel = {AF_NETLINK};

// The messages of one datagram.
class Reply {
 public:
  Reply(const nlmsghdr& request, u32 recipient)
      : sequence_(request.nlmsg_seq), recipient_(recipient) {}

  void begin(u16 type, u16 flags, const auto& body) {
    last_ = size_;
    append(bytes_of(nlmsghdr{0, type, flags, sequence_, recipient_}));
    append(bytes_of(body));
  }
  void add(u16 type, std::span<const u8> value) {
    append(bytes_of(rtattr{static_cast<u16>(RTA_LENGTH(value.size())), type}));
    append(value);
  }
  void add_name(u16 type, std::string_view name) {
    add(type, {reinterpret_cast<const u8*>(name.data()), name.size() + 1});
  }
  void add_address(u16 type, u32 address) { add(type, bytes_of(std::byteswap(address))); }

  // Makes a datagram of what has been added, unless that is nothing.
  Result<Datagram*> seal() {
    if (size_ == 0) return nullptr;
    Datagram* datagram = TRY(Datagram::create(bytes_of(kKernel), size_));
    copy_bytes(datagram->payload().data(), bytes_.data(), std::exchange(size_, 0));
    return datagram;
  }

 private:
  void append(std::span<const u8> piece) {
    ASSERT(size_ + NLMSG_ALIGN(piece.size()) <= bytes_.size());
    zero_bytes(&bytes_[size_], NLMSG_ALIGN(piece.size()));
    copy_bytes(&bytes_[size_], piece.data(), piece.size());
    size_ += NLMSG_ALIGN(piece.size());
    u32 length = size_ - last_;
    copy_bytes(&bytes_[last_], &length, sizeof length);
  }

  const u32 sequence_, recipient_;
  size_t size_ = 0, last_ = 0;
  std::array<u8, 1024> bytes_;
};

void list_links(Reply& reply) {
  for_each_interface([&](const InterfaceInfo& info) {
    reply.begin(
        RTM_NEWLINK, NLM_F_MULTI,
        ifinfomsg{
            .ifi_type = info.hardware_type(), .ifi_index = info.index, .ifi_flags = info.flags()});
    reply.add_name(IFLA_IFNAME, info.name());
    reply.add(IFLA_MTU, bytes_of(info.mtu()));
    reply.add(IFLA_ADDRESS, info.hardware_address);
  });
}

void list_addresses(Reply& reply) {
  for_each_interface([&](const InterfaceInfo& info) {
    if (!info.settings.address) return;
    reply.begin(
        RTM_NEWADDR, NLM_F_MULTI,
        ifaddrmsg{AF_INET, static_cast<u8>(std::countl_one(info.settings.netmask)), IFA_F_PERMANENT,
                  static_cast<u8>(info.is_card() ? RT_SCOPE_UNIVERSE : RT_SCOPE_HOST),
                  static_cast<u32>(info.index)});
    reply.add_address(IFA_ADDRESS, info.settings.address);
    reply.add_address(IFA_LOCAL, info.settings.address);
    if (info.is_card()) reply.add_address(IFA_BROADCAST, info.broadcast_address());
    reply.add_name(IFA_LABEL, info.name());
  });
}

void list_ipv6_addresses(Reply& reply) {
  for_each_interface([&](const InterfaceInfo& info) {
    for (IpAddress address : info.settings.ipv6_addresses) {
      if (!address) continue;
      u8 scope = address.is_link_local() ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
      reply.begin(
          RTM_NEWADDR, NLM_F_MULTI,
          ifaddrmsg{AF_INET6, info.ipv6_prefix_length(), IFA_F_PERMANENT,
                    info.is_card() ? scope : u8{RT_SCOPE_HOST}, static_cast<u32>(info.index)});
      reply.add(IFA_ADDRESS, bytes_of(address.raw()));
    }
  });
}

void begin_route(Reply& reply, const InterfaceInfo& info, u8 family, u8 prefix_length, u8 scope) {
  reply.begin(RTM_NEWROUTE, NLM_F_MULTI,
              rtmsg{.rtm_family = family,
                    .rtm_dst_len = prefix_length,
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_BOOT,
                    .rtm_scope = scope,
                    .rtm_type = RTN_UNICAST});
  reply.add(RTA_OIF, bytes_of(info.index));
}

void list_ipv6_routes(Reply& reply) {
  for_each_ipv6_route([&](const InterfaceInfo& info, IpAddress network, IpAddress gateway) {
    begin_route(reply, info, AF_INET6, gateway ? 0 : info.ipv6_prefix_length(), RT_SCOPE_UNIVERSE);
    reply.add(gateway ? RTA_GATEWAY : RTA_DST, bytes_of((gateway ?: network).raw()));
  });
}

void list_routes(Reply& reply) {
  for_each_route([&](const InterfaceInfo& info, u32 destination, u32 netmask, u32 gateway) {
    begin_route(reply, info, AF_INET, std::countl_one(netmask),
                gateway ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK);
    reply.add_address(gateway ? RTA_GATEWAY : RTA_DST, gateway ? gateway : destination);
  });
}

Result<> list(const nlmsghdr& request, u8 family, Reply& reply) {
  auto asks_for = [&](int kind) { return family == AF_UNSPEC || family == kind; };
  switch (request.nlmsg_flags & NLM_F_DUMP ? request.nlmsg_type : 0) {
    case RTM_GETLINK: list_links(reply); return {};
    case RTM_GETADDR:
      if (asks_for(AF_INET)) list_addresses(reply);
      if (asks_for(AF_INET6)) list_ipv6_addresses(reply);
      return {};
    case RTM_GETROUTE:
      if (asks_for(AF_INET)) list_routes(reply);
      if (asks_for(AF_INET6)) list_ipv6_routes(reply);
      return {};
  }
  return UNIMPLEMENTED(EOPNOTSUPP, "sendto sendmsg",
                       "netlink requests other than to list links, addresses or routes");
}

class NetlinkSock final : public DatagramSock<Sock>, public SlabAllocated<NetlinkSock> {
 public:
  NetlinkSock() : DatagramSock(SOCK_DGRAM) {}

 private:
  Result<> describe(const Datagram& datagram, IncomingMessage& message) const override {
    TRY(DatagramSock::describe(datagram, message));
    if (adds_control) message.add_control(SOL_SOCKET, SCM_CREDENTIALS, bytes_of(ucred{}));
    return {};
  }
};

class NetlinkSocket final : public Socket, public SlabAllocated<NetlinkSocket> {
 public:
  NetlinkSocket(const Parameters& parameters, Ref<NetlinkSock> sock)
      : Socket(parameters, std::move(sock)) {}

  // Only the kernel can be reached, so a socket's number need not be unique.
  Result<> bind(const SocketAddress& address) override {
    sockaddr_nl wanted = TRY(parse(address));
    if (wanted.nl_pid) number_ = wanted.nl_pid;
    return {};
  }
  Result<> connect(const SocketAddress& address) override {
    return TRY(parse(address)).nl_pid ? Error(ECONNREFUSED) : Result<>();
  }
  Result<> shut_down(bool, bool) override { return Error(EOPNOTSUPP); }
  Result<> local_address(SocketAddress& address) override {
    address.assign(bytes_of(sockaddr_nl{.nl_family = AF_NETLINK, .nl_pid = number_}));
    return {};
  }
  Result<> peer_address(SocketAddress& address) override {
    address.assign(bytes_of(kKernel));
    return {};
  }
  Result<size_t> receive(IoBuffer& to, IncomingMessage& message) override {
    if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
    Blocking blocking(*this, to, options_.receive_timeout);
    return sock().receive(to, message, blocking);
  }
  u32 poll(Poller* poller) override {
    if (poller) poller->watch(sock().readable);
    return sock().input_events() | kOutputReady;
  }
  Result<> check_level(int level) const override {
    if (level != SOL_NETLINK) return Error(ENOPROTOOPT);
    return UNIMPLEMENTED(ENOPROTOOPT, "getsockopt setsockopt", "the options of netlink");
  }
  Result<> set_option(int level, int name, const OptionIn& value) override {
    return level == SOL_SOCKET ? Socket::set_option(level, name, value) : check_level(level);
  }
  u32 unread() const override { return sock().datagrams.next_size(); }

 private:
  NetlinkSock& sock() const { return static_cast<NetlinkSock&>(Socket::sock()); }

  static Result<sockaddr_nl> parse(const SocketAddress& address) {
    if (address.bytes().size() < sizeof(sockaddr_nl) || address.family() != AF_NETLINK)
      return Error(EINVAL);
    auto parsed = load_unaligned<sockaddr_nl>(address.bytes().data());
    if (parsed.nl_groups) return UNIMPLEMENTED(EOPNOTSUPP, "bind", "netlink's notices of changes");
    return parsed;
  }

  // The answer is made whole before any of it is delivered.
  Result<> answer_request(const nlmsghdr& request, u8 family) {
    if (!sock().datagrams.has_room()) return Error(ENOBUFS);
    Reply reply(request, number_);
    Result<> listed = list(request, family, reply);
    Datagram* entries = TRY(reply.seal());
    listed ? reply.begin(NLMSG_DONE, NLM_F_MULTI, 0)
           : reply.begin(NLMSG_ERROR, NLM_F_CAPPED, nlmsgerr{-listed.error(), request});
    Result<Datagram*> ending = reply.seal();
    if (entries) ending ? sock().deliver(entries) : delete entries;
    sock().deliver(TRY(ending));
    return {};
  }

  // If it cannot answer a request that follows others, the receiver hears of an overrun.
  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override {
    if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
    if (!from.remaining()) return Error(ENODATA);
    if (message.has_address()) TRY(connect(*message.to));
    if (from.remaining() > options_.send_buffer) return Error(EMSGSIZE);
    ScratchArray<u8, 256> scratch;
    std::span<u8> requests = TRY(scratch.take(from.remaining()));
    TRY(from.get(requests.data(), requests.size()));
    Blocking blocking(*this, from);
    for (size_t at = 0; at + sizeof(nlmsghdr) < requests.size();) {
      TRY(blocking.pause());
      auto request = load_unaligned<nlmsghdr>(&requests[at]);
      if (request.nlmsg_len < sizeof request || request.nlmsg_len > requests.size() - at) break;
      if (request.nlmsg_flags & NLM_F_REQUEST) {
        Result<> answered = answer_request(request, requests[at + sizeof request]);
        if (!at) TRY(answered);
        if (!answered) return sock().report(ENOBUFS), from.done();
      }
      at += NLMSG_ALIGN(request.nlmsg_len);
    }
    return from.done();
  }

  void options_changed() override {
    sock().datagrams.set_capacity(options_.receive_buffer);
    sock().timestamp_option = options_.timestamp_option();
    sock().adds_control = options_.is_on(SO_PASSCRED);
  }

  u32 number_ = current_task().process().pid();
};

Result<Ref<Socket>> create_netlink_socket(const Socket::Parameters& parameters) {
  if (parameters.type != SOCK_RAW && parameters.type != SOCK_DGRAM) return Error(ESOCKTNOSUPPORT);
  if (parameters.flags & SOCK_UNORDERED) return Error(EINVAL);
  if (parameters.protocol != NETLINK_ROUTE)
    return UNIMPLEMENTED(EPROTONOSUPPORT, "socket", "netlink protocols other than NETLINK_ROUTE");
  return make_ref<NetlinkSocket>(parameters, TRY(make_ref<NetlinkSock>()));
}

const SocketFamily family(AF_NETLINK, create_netlink_socket);

}  // namespace
