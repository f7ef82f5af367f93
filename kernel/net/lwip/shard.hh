// A shard of the network stack: a copy of lwIP, with a lock, timers and connections of its own.
//
// There is one for each core, and steering.hh says which has a connection. Any core may enter any
// shard, so a task that moves only loses locality. lwIP's callbacks run in the shard, and go on to
// take the locks of socks and their wait queues. Its timer enters it too, so whoever is in a shard
// must not start or cancel a timer. Nobody is in two at once.
//
// The first shard is the primary. It runs DHCP, answers ARP, neighbour discovery and ping, and
// reassembles fragments. The interface's settings are whatever it has, and the others follow them.
#pragma once

#include <lwip/udp.h>

#include "kernel/net/lwip/clock.hh"
#include "kernel/net/lwip/connections.hh"
#include "kernel/net/lwip/input.hh"
#include "kernel/net/lwip/output.hh"

namespace lwip {

class alignas(kCacheLine) Shard : Pinned {
 public:
  // At boot.
  static Result<> start_all(NetworkCard& card);
  static steering::Plan plan() { return {core_count()}; }

  static unsigned count() { return all_.size(); }
  static std::span<Shard> all() { return all_; }
  static Shard& primary() { return all_[0]; }
  static Shard& of_this_core() { return all_[this_core()]; }
  static Shard& of_flow(u16 fold) {
    return all_[plan().shard_of(steering::hash(fold) % plan().slots())];
  }
  // The one that this core has entered.
  static Shard& current() { return *current_.get(); }

  unsigned number() const { return this - all_.data(); }
  bool is_primary() const { return this == all_.data(); }

  // The caller of all that follows is in the shard.

  // ENETUNREACH unless the address is on the link, or there is a gateway.
  Result<> check_route(IpAddress address) const;
  void forget_neighbours();
  // These are for the primary: see settings.cc.
  void configure(const NetworkInterface::Settings& wanted);
  void review_settings();

  netif interface{};
  ip6_addr_t ipv6_gateway{};
  tcp_pcb_listen tcp_listener{};
  udp_pcb* udp_listener = nullptr;
  unsigned packets_awaiting_neighbours = 0;
  Connections connections;
  Clock clock{*this};
  Output output;
  Input input{*this};
  // Each is written once. The second is about those that this machine has opened.
  alignas(kCacheLine) std::atomic<bool> has_had_connections = false;
  std::atomic<bool> has_connected = false;

 private:
  friend class InShard;
  Result<> start(NetworkCard& card);
  void follow_settings();
  void apply(const NetworkInterface::Settings& wanted);

  static inline std::span<Shard> all_;
  static PerCore<Shard*> current_;
  alignas(kCacheLine) static inline std::atomic<u32> settings_version_;

  alignas(kCacheLine) SpinLock lock_;
  u32 followed_version_ = 0;
  u64 copy_distance_ = 0;
};

// Holds a shard's lock, and makes own() mean its copy. At its end, the card hears of what was sent.
class [[nodiscard]] InShard : Pinned {
 public:
  [[gnu::always_inline]] explicit InShard(Shard& shard) : holding_(shard.lock_), shard_(shard) {
    Shard::current_.set(&shard);
    copy_distance.set(shard.copy_distance_);
    if (shard.followed_version_ != Shard::settings_version_.load(relaxed)) [[unlikely]]
      shard.follow_settings();
  }
  ~InShard() {
    shard_.output.flush();
    if (kChecked) copy_distance.set(0);
  }

 private:
  Holding<SpinLock> holding_;
  Shard& shard_;
};

// The primary's settings have changed: see ethernet.cc.
void publish_settings(const NetworkInterface::Settings& settings);

}  // namespace lwip
