// eth0: the card under lwIP, the clock that drives both, and the interface's address.
#include <lwip/dhcp.h>
#include <lwip/dns.h>
#include <lwip/etharp.h>
#include <lwip/init.h>
#include <lwip/timeouts.h>
#include <netif/ethernet.h>

#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/log/log.hh"
#include "kernel/net/interface/boot_option.hh"
#include "kernel/net/lwip/glue.hh"
#include "kernel/net/lwip/start.hh"
#include "kernel/time/timer.hh"

namespace lwip {
namespace {

constexpr size_t kShortestFrame = 60, kLongestFrame = NetworkInterface::kMtu + SIZEOF_ETH_HDR;
constexpr Nanoseconds kStackTick = TCP_TMR_INTERVAL * kMillisecond;
constexpr Nanoseconds kLongestWaitForRoom = 2 * kMillisecond, kLongestWaitForLease = 15 * kSecond;

class EthernetInterface final : public NetworkInterface, Timer {
 public:
  Result<> start(NetworkCard& card, const NetworkOption& option);
  void start_clock() { Timer::start(monotonic_now()); }
  void await_lease();
  void interrupted() {
    LwipLock locked;
    receive_frames();
  }
  void unlock() {
    card_->queue(0).flush();
    lock.unlock();
  }
  Result<> check_route(u32 address) const;

  u32 address() const override { return address_.load(relaxed); }
  u32 netmask() const override { return netmask_.load(relaxed); }
  HardwareAddress hardware_address() const override { return card_->address; }
  Status status() override;
  void configure(const Settings& wanted) override;

  alignas(kCacheLine) SpinLock lock;

 private:
  Nanoseconds fire(Nanoseconds now) override;
  void receive_frames();
  void receive(std::span<const u8> frame);
  err_t transmit(const pbuf& packet);
  bool await_room(Frame* frame);
  Settings settings() const;
  void apply(const Settings& wanted);
  void announce_address();

  NetworkCard* card_ = nullptr;
  netif netif_{};
  Traffic received_, sent_;
  Nanoseconds next_tick_ = 0, last_traffic_ = 0;
  bool jammed_ = false;
  alignas(kCacheLine) std::atomic<u32> address_ = 0;
  std::atomic<u32> netmask_ = 0;
};
constinit EthernetInterface eth0;
const Hook receive_frames(queue_interrupt_hooks, [] {
  if (ethernet) eth0.interrupted();
});

// Frames.

void EthernetInterface::receive(std::span<const u8> frame) {
  // lwIP reads headers before it checks lengths, as it may on a real Ethernet.
  bool fits = frame.size() >= SIZEOF_ETH_HDR && frame.size() <= kLongestFrame;
  size_t size = std::max(frame.size(), kShortestFrame);
  pbuf* packet = fits ? pbuf_alloc(PBUF_RAW, size, PBUF_RAM) : nullptr;
  if (!packet) {
    received_.dropped++;
    return;
  }
  std::span bytes(static_cast<u8*>(packet->payload), size);
  copy_bytes(bytes.data(), frame.data(), frame.size());
  std::ranges::fill(bytes.subspan(frame.size()), 0);
  received_.frames++, received_.bytes += frame.size();
  ethernet_input(packet, &netif_);
}

void EthernetInterface::receive_frames() {
  do {
    while (Frame* frame = card_->queue(0).receive()) {
      if (netif_is_up(&netif_)) receive(std::span(frame->bytes).first(frame->size));
      delete frame;
    }
  } while (!card_->queue(0).await_frames());
}

// A card that works frees a buffer within microseconds. One that does not is waited for only once.
bool EthernetInterface::await_room(Frame* frame) {
  CardQueue& queue = card_->queue(0);
  if (queue.transmit(frame)) return jammed_ = false, true;
  queue.flush();
  for (Nanoseconds limit = monotonic_now() + kLongestWaitForRoom; !jammed_; relax()) {
    if (queue.transmit(frame)) return true;
    jammed_ = monotonic_now() >= limit;
  }
  return false;
}

err_t EthernetInterface::transmit(const pbuf& packet) {
  Frame* frame = packet.tot_len <= kLongestFrame ? new Frame : nullptr;
  if (frame) frame->size = pbuf_copy_partial(&packet, frame->bytes.data(), packet.tot_len, 0);
  if (!frame || !await_room(frame)) {
    delete frame;
    sent_.dropped++;
    return ERR_MEM;
  }
  sent_.frames++, sent_.bytes += packet.tot_len;
  return ERR_OK;
}

// A card that cannot interrupt is polled less often the longer it has been quiet.
Nanoseconds EthernetInterface::fire(Nanoseconds now) {
  LwipLock locked;
  u64 frames_before = received_.frames;
  if (now >= next_tick_) {
    card_->has_link() ? netif_set_link_up(&netif_) : netif_set_link_down(&netif_);
    sys_check_timeouts();
    // However many connections there are, their timers take at most a fifth of the core.
    next_tick_ = now + std::max(kStackTick, 5 * (monotonic_now() - now));
  }
  receive_frames();
  if (card_->interrupts) return next_tick_;
  now = monotonic_now();
  if (received_.frames != frames_before) last_traffic_ = now;
  return now + std::clamp((now - last_traffic_) / 4, 100 * kMicrosecond, kTick);
}

// Addresses.

NetworkInterface::Settings EthernetInterface::settings() const {
  return {address_of(netif_.ip_addr), address_of(netif_.netmask), address_of(netif_.gw),
          netif_is_up(&netif_) != 0};
}

NetworkInterface::Status EthernetInterface::status() {
  LwipLock locked;
  return {settings(),
          netif_is_link_up(&netif_) != 0,
          {address_of(*dns_getserver(0)), address_of(*dns_getserver(1))},
          received_,
          sent_};
}

void EthernetInterface::apply(const Settings& wanted) {
  ip_addr_t address = for_lwip(wanted.address), netmask = for_lwip(wanted.netmask),
            gateway = for_lwip(wanted.gateway);
  netif_set_addr(&netif_, &address, &netmask, &gateway);
  netmask_ = wanted.netmask;
  wanted.up ? netif_set_up(&netif_) : netif_set_down(&netif_);
}

// Whoever sets an address takes over from DHCP.
void EthernetInterface::configure(const Settings& wanted) {
  LwipLock locked;
  if (wanted.address != settings().address || wanted.netmask != settings().netmask)
    dhcp_release_and_stop(&netif_);
  apply(wanted);
}

void EthernetInterface::announce_address() {
  u32 address = settings().address;
  netmask_ = settings().netmask;
  if (address_.exchange(address) != address && address)
    log_info("eth0: address %s", DottedQuad(address).text);
}

Result<> EthernetInterface::check_route(u32 address) const {
  Settings now = settings();
  bool on_link = ((address ^ now.address) & now.netmask) == 0 || address == INADDR_BROADCAST;
  return now.up && netif_is_link_up(&netif_) && (on_link || now.gateway) ? Result<>()
                                                                         : Error(ENETUNREACH);
}

// Starting.

Result<> EthernetInterface::start(NetworkCard& card, const NetworkOption& option) {
  card_ = &card;
  LwipLock locked;
  lwip_init();
  netif_add_noaddr(&netif_, nullptr, [](netif*) -> err_t { return ERR_OK; }, ethernet_input);
  netif_.output = etharp_output;
  netif_.linkoutput = [](netif*, pbuf* frame) { return eth0.transmit(*frame); };
  netif_.mtu = kMtu;
  netif_.flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_ETHERNET;
  netif_.hwaddr_len = std::ranges::copy(card.address, netif_.hwaddr).out - netif_.hwaddr;
  netif_set_default(&netif_);
  netif_set_status_callback(&netif_, [](netif*) { eth0.announce_address(); });
  if (card.has_link()) netif_set_link_up(&netif_);
  TRY(start_tcp());
  TRY(start_udp());

  apply(option.settings);
  for (u8 index : {0, 1}) {
    ip_addr_t server = for_lwip(option.name_servers[index]);
    dns_setserver(index, &server);
  }
  if (option.uses_dhcp && dhcp_start(&netif_) != ERR_OK) return Error(ENOMEM);
  return {};
}

void EthernetInterface::await_lease() {
  Nanoseconds limit = monotonic_now() + kLongestWaitForLease;
  for (; !address() && monotonic_now() < limit; spin_for(kMillisecond)) fire(monotonic_now());
  if (!address()) log_warning("eth0: no answer from a DHCP server yet; going on without one");
}

}  // namespace

LwipLock::LwipLock() { eth0.lock.lock(); }
LwipLock::~LwipLock() { eth0.unlock(); }

Result<> check_route(u32 address) { return eth0.check_route(address); }

}  // namespace lwip

int glue_is_locked() { return lwip::eth0.lock.held(); }

void start_ethernet() {
  std::optional<NetworkOption> option = NetworkOption::parse(boot_info().option("ip"));
  NetworkCard* card = option ? start_card(option->card, {}) : nullptr;
  if (!card) return;
  if (!lwip::eth0.start(*card, *option)) panic("too little memory to boot");
  ethernet = &lwip::eth0;
  lwip::eth0.start_clock();
  if (option->uses_dhcp) lwip::eth0.await_lease();
}
