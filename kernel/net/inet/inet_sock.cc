#include "kernel/net/inet/inet_sock.hh"

#include "kernel/net/socket/sock_walk.hh"
#include "kernel/task/task.hh"

namespace {

constexpr u32 kFirstUnprivileged = 1024, kFirstEphemeral = 32768, kEphemeralCount = 28160;

// An interrupt walks a bucket for each packet, so only root may make one longer than this.
constexpr u32 kFullBucket = 4096;

struct alignas(kCacheLine) Bucket {
  SpinLock lock;
  u32 size = 0;
  // A bit for each number whose listener has gone, and may have left connections behind.
  std::array<std::atomic<u8>, (UINT16_MAX + 1) / InetSock::kBuckets / 8> vacated;
  std::atomic<InetSock*> first;
};
std::array<Bucket, InetSock::kBuckets> buckets;
static_assert(kFirstEphemeral % kMaxCores == 0 && kEphemeralCount % kMaxCores == 0);

Bucket& bucket_for(u16 number) { return buckets[number % buckets.size()]; }

std::pair<std::atomic<u8>&, u8> vacated_bit(u16 number) {
  unsigned index = number / buckets.size();
  return {bucket_for(number).vacated[index / 8], 1 << index % 8};
}

// Ephemeral numbers are dealt out among this many cores, like cards.
u32 ephemeral_stride() { return std::bit_ceil(core_count()); }
PER_CORE PerCore<u32> ephemeral_cursor;

// The listener's end of a connection, under TCP_DEFER_ACCEPT.
class DeferredPort final : public InetSock, public SlabAllocated<DeferredPort> {
 public:
  explicit DeferredPort(int type) : InetSock(type) {}

 private:
  void data_arrived() override {
    stop_deferring();
    InetSock::data_arrived();
  }
  void was_shut() override {
    stop_deferring();
    InetSock::was_shut();
  }
};

}  // namespace

Result<Ref<InetSock>> LocalPort::spawn(const InetSock& listener, Endpoint local, Endpoint remote) {
  Ref<InetSock> sock;
  if (u16 seconds = listener.settings.deferral_seconds) [[unlikely]] {
    sock = TRY(create<DeferredPort>(SOCK_STREAM));
    sock->deferred_until = monotonic_now() + seconds * kSecond;
  } else {
    sock = TRY(create<LocalPort>(SOCK_STREAM));
  }
  sock->local = local, sock->remote = remote;
  sock->bound_address_ = local.address;
  sock->settings = listener.settings;
  sock->settings.deferral_seconds = 0;
  sock->user = listener.user;
  return sock;
}

// The table.

InetSock* InetSock::first_bound(u16 number) { return bucket_for(number).first.load(acquire); }

Borrowed<InetSock> InetSock::find(int type, Endpoint to, Endpoint from, bool lite) {
  // The most specific match wins. Equals share the senders among them.
  InetSock* best = nullptr;
  u64 best_rank = 0;
  for_each_receiver(type, to, from, lite, [&](InetSock& sock) {
    bool connected = sock.state == State::kConnected;
    u64 draw = hash_word(
        hash_word(reinterpret_cast<u64>(&sock), 32) * (2 * (from.address + from.port) + 1), 32);
    u64 rank = u64{1} << 34 | u64{connected} << 33 | u64{sock.bound_address_ != INADDR_ANY} << 32 |
               (sock.settings.reuses_port ? draw : 0);
    if (rank > best_rank) best = &sock, best_rank = rank;
  });
  return best;
}

bool InetSock::clashes_with(const InetSock& other, u32 address, bool may_share) const {
  if (&other == this || other.type != type) return false;
  if (settings.is_lite != other.settings.is_lite) return false;
  auto both_cover = [&](u32 target) {
    return covers(address, target) && other.covers(other.bound_address_, target);
  };
  u32 named = address ?: other.bound_address_;
  if (!(named ? both_cover(named) : both_cover(INADDR_LOOPBACK) || both_cover(kIpv6Loopback)))
    return false;
  if (!may_share) return true;
  if (settings.reuses_port && other.settings.reuses_port && user == other.user) return false;
  return !settings.reuses_address || !other.settings.reuses_address ||
         other.state == State::kListening;
}

bool InetSock::is_taken(Endpoint wanted, bool may_share) const {
  bool taken = false;
  for_each_numbered(wanted.port, [&](const InetSock& other) {
    taken = taken || clashes_with(other, wanted.address, may_share);
  });
  return taken;
}

// A listener keeps its number for the connections that it has accepted. Only once it has gone must
// they be looked for.
bool InetSock::is_taken_by_connection(Endpoint wanted) const {
  auto [byte, bit] = vacated_bit(wanted.port);
  if (type != SOCK_STREAM || !(byte.load(relaxed) & bit)) return false;
  bool any = false, taken = false;
  for_each_port(Domain::kInternet, [&](Sock& sock) {
    auto& other = static_cast<InetSock&>(sock);
    if (other.bound() || other.local.port != wanted.port || other.tcp_state() == kTcpClose) return;
    any = true;
    taken = taken || clashes_with(other, wanted.address, true);
  });
  if (!any) byte &= ~bit;
  return taken;
}

bool InetSock::claim(Endpoint wanted, bool may_share) {
  if (is_taken(wanted, may_share)) return false;
  Bucket& bucket = bucket_for(wanted.port);
  Holding holding(bucket.lock);
  if (is_taken(wanted, may_share)) return false;
  if (bucket.size >= kFullBucket && !current_task().credentials().privileged()) return false;
  bucket.size++;
  local = wanted;
  bound_address_ = wanted.address;
  number_.store(wanted.port, relaxed);
  next_bound_.store(bucket.first.load(relaxed), release);  // pairs with for_each_numbered()
  bucket.first.store(this, release);
  bound_.store(true, release);
  return true;
}

bool InetSock::claim_ephemeral(u32 address) {
  u32 stride = ephemeral_stride();
  for (u32 step = 0; step < stride; step++) {
    for (u32 tries = 0; tries < kEphemeralCount / stride; tries++) {
      u32 offset = (++*ephemeral_cursor * stride + (this_core() + step) % stride) % kEphemeralCount;
      if (claim({address, static_cast<u16>(kFirstEphemeral + offset)}, false)) return true;
    }
  }
  return false;
}

Result<> InetSock::bind(Endpoint wanted) {
  if (wanted.port && wanted.port < kFirstUnprivileged &&
      !current_task().credentials().privileged()) {
    return Error(EACCES);
  }
  if (type == SOCK_STREAM && state == State::kConnected && tcp_state() == kTcpClose)
    give_up_ephemeral();
  if (has_port() || binding_.exchange(true)) return Error(EINVAL);
  is_ephemeral_ = !wanted.port;
  if (is_ephemeral_ ? claim_ephemeral(wanted.address)
                    : !is_taken_by_connection(wanted) && claim(wanted, true))
    return {};
  binding_ = false;
  return Error(EADDRINUSE);
}

void InetSock::unbind() {
  if (!bound()) return;
  u16 number = number_.load(relaxed);
  Bucket& bucket = bucket_for(number);
  Holding holding(bucket.lock);
  if (!bound() || number != number_.load(relaxed)) return;
  std::atomic<InetSock*>* link = &bucket.first;
  while (link->load(relaxed) != this) link = &link->load(relaxed)->next_bound_;
  link->store(next_bound_.load(relaxed), release);
  bucket.size--;
  if (auto [byte, bit] = vacated_bit(number); has_accepted) byte |= bit;
  bound_.store(false, relaxed);
  binding_.store(false, release);
}

bool InetSock::give_up_ephemeral() {
  local.address = bound_address_;
  if (!is_ephemeral_) return false;
  unbind();
  return true;
}

// TCP.

Result<> InetSock::listen_alone(unsigned backlog) {
  if (state == State::kUnconnected && has_accepted) {
    auto [byte, bit] = vacated_bit(local.port);
    byte |= bit;
    if (is_taken_by_connection({bound_address_, local.port})) return Error(EADDRINUSE);
  }
  if (Holding holding(bucket_for(local.port).lock); true) {
    if (state == State::kUnconnected && is_taken({bound_address_, local.port}, true))
      return Error(EADDRINUSE);
    TRY(listen(backlog));
  }
  backlog_changed();
  return {};
}

void InetSock::stop_listening() {
  State listening = State::kListening;
  if (!state.compare_exchange_strong(listening, State::kUnconnected)) return;
  was_shut();
  refuse_waiting_connections();
  give_up_ephemeral();
}

void InetSock::fail_to_connect(int reason) {
  give_up_ephemeral();
  Sock::fail_to_connect(reason);
}

void InetSock::refresh() {
  for (std::atomic<bool>* flag : {&receive_shut, &send_shut, &has_ended_input_, &was_reset_})
    flag->store(false, relaxed);
  needs_slow_path = false;
}

void InetSock::end_input() {
  has_ended_input_.store(true, relaxed);
  shut(true, false);
}

// A reset that follows the end of the data is reported to a sender only, and one that follows both
// ends to nobody.
void InetSock::reset(int reason) {
  TcpState before = tcp_state();
  if (before != kTcpClose || unacknowledged())
    error = reason == ECONNRESET && before == kTcpCloseWait ? EPIPE : reason;
  was_reset_.store(true, relaxed);
  shut(true, true);
}

void InetSock::peer_closed(Close manner) {
  if (cancel_request()) return;
  manner == Close::kAbrupt ? reset(ECONNRESET) : end_input();
}

TcpState InetSock::tcp_state() const {
  switch (state) {
    case State::kListening: return kTcpListen;
    case State::kConnecting: return kTcpSynSent;
    case State::kConnected:
      if (was_reset_) return kTcpClose;
      if (has_ended_input_) return send_shut ? kTcpClose : kTcpCloseWait;
      return send_shut ? kTcpFinWait2 : kTcpEstablished;
    default: return kTcpClose;
  }
}

// On this machine, the bytes of the stream that lie beyond the window count as not yet sent.
u32 InetSock::outstanding() const {
  u32 size = stream.size();
  return size - std::min(size, settings.window);
}

u32 InetSock::unread() const { return stream.size() - (has_local_peer ? outstanding() : 0); }

InetSock::Progress InetSock::progress() {
  return {.unsent = outstanding(),
          .window = settings.window - unread(),
          .congestion_window = settings.window};
}

void InetSock::peer_settings_changed() {
  InetSock* peer = inet_peer();
  if (!peer || !settings.send_buffer) return;
  peer->stream.set_capacity(settings.send_buffer + peer->settings.window);
  writable.wake_all(kOutputReady);
}
