// /proc/net, which is /proc/PID/net too.
#include "fs/procfs/files.hh"
#include "kernel/net/interface/interface_info.hh"
#include "kernel/net/proc/socket_tables.hh"

namespace proc {

constinit const std::array<Entry, 16> kNetworkFiles = {
    file<print_interface_traffic>("dev"),
    file<print_routes>("route"),
    file<print_name_servers>("pnp"),
    file<print_sockets_of<AF_INET, IPPROTO_TCP>>("tcp"),
    file<print_sockets_of<AF_INET6, IPPROTO_TCP>>("tcp6"),
    file<print_sockets_of<AF_INET, IPPROTO_UDP>>("udp"),
    file<print_sockets_of<AF_INET6, IPPROTO_UDP>>("udp6"),
    file<print_sockets_of<AF_INET, IPPROTO_UDPLITE>>("udplite"),
    file<print_sockets_of<AF_INET6, IPPROTO_UDPLITE>>("udplite6"),
    file<print_sockets_of<AF_INET, IPPROTO_RAW>>("raw"),
    file<print_sockets_of<AF_INET6, IPPROTO_RAW>>("raw6"),
    file<print_unix_sockets>("unix"),
    file<print_socket_counts>("sockstat"),
    file<print_ipv6_socket_counts>("sockstat6"),
    file<print_ipv6_addresses>("if_inet6"),
    file<print_ipv6_routes>("ipv6_route"),
};

}  // namespace proc
