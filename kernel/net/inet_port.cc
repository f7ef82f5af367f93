#include "kernel/net/inet_port.hh"

#include "kernel/proc/task.hh"

namespace {

constexpr u32 kFirstUnprivileged = 1024, kFirstEphemeral = 32768, kEphemeralCount = 28160;

struct alignas(kCacheLine) Bucket {
  SpinLock lock;
  std::atomic<InetPort*> first;
};
std::array<Bucket, InetPort::kBuckets> buckets;
static_assert(kFirstEphemeral % kMaxCores == 0 && kEphemeralCount % kMaxCores == 0);

Bucket& bucket_for(u16 number) { return buckets[number % buckets.size()]; }

// Ephemeral numbers are dealt out among this many cores, like cards.
u32 ephemeral_stride() { return std::bit_ceil(core_count()); }
PER_CORE PerCore<u32> ephemeral_cursor;

}  // namespace

Result<Ref<LocalPort>> LocalPort::spawn(const InetPort& listener, Endpoint local, Endpoint remote) {
  Ref<LocalPort> port = TRY(create<LocalPort>(SOCK_STREAM));
  port->local = local, port->remote = remote;
  port->settings = listener.settings;
  return port;
}

InetPort* InetPort::first_bound(u16 number) { return bucket_for(number).first.load(acquire); }

Borrowed<InetPort> InetPort::find(int type, Endpoint to, Endpoint from, bool lite) {
  // The most specific match wins. Equals share the senders among them.
  InetPort* best = nullptr;
  u64 best_rank = 0;
  for (InetPort* port = first_bound(to.port); port; port = port->next_bound_.load(acquire)) {
    if (port->type != type || port->local.port != to.port) continue;
    if (port->settings.is_lite != lite || !port->covers(port->bound_address_, to.address)) continue;
    bool connected = port->state == State::kConnected;
    if (type == SOCK_STREAM ? port->state != State::kListening : connected && port->remote != from)
      continue;

    u64 draw = hash_word(
        hash_word(reinterpret_cast<u64>(port), 32) * (2 * (from.address + from.port) + 1), 32);
    u64 rank = u64{1} << 34 | u64{connected} << 33 | u64{port->bound_address_ != INADDR_ANY} << 32 |
               (port->settings.reuses_port ? draw : 0);
    if (rank > best_rank) best = port, best_rank = rank;
  }
  return best;
}

bool InetPort::clashes_with(const InetPort& other, Endpoint wanted, bool may_share) const {
  if (&other == this || other.type != type || other.local.port != wanted.port) return false;
  if (settings.is_lite != other.settings.is_lite) return false;
  auto both_cover = [&](u32 address) {
    return covers(wanted.address, address) && other.covers(other.bound_address_, address);
  };
  u32 named = wanted.address ?: other.bound_address_;
  if (!(named ? both_cover(named) : both_cover(INADDR_LOOPBACK) || both_cover(kIpv6Loopback)))
    return false;
  if (!may_share) return true;
  if (settings.reuses_port && other.settings.reuses_port && user_ == other.user_) return false;
  return !settings.reuses_address || !other.settings.reuses_address ||
         other.state == State::kListening;
}

bool InetPort::is_taken(Endpoint wanted, bool may_share) const {
  for (InetPort* port = first_bound(wanted.port); port; port = port->next_bound_.load(acquire)) {
    if (clashes_with(*port, wanted, may_share)) return true;
  }
  return false;
}

bool InetPort::claim(Endpoint wanted, bool may_share) {
  if (is_taken(wanted, may_share)) return false;
  Bucket& bucket = bucket_for(wanted.port);
  Holding holding(bucket.lock);
  if (is_taken(wanted, may_share)) return false;
  local = wanted;
  bound_address_ = wanted.address;
  next_bound_.store(bucket.first.load(relaxed), relaxed);
  bucket.first.store(this, release);
  bound_.store(true, release);
  return true;
}

bool InetPort::claim_ephemeral(u32 address) {
  u32 stride = ephemeral_stride();
  for (u32 step = 0; step < stride; step++) {
    for (u32 tries = 0; tries < kEphemeralCount / stride; tries++) {
      u32 offset = (++*ephemeral_cursor * stride + (this_core() + step) % stride) % kEphemeralCount;
      if (claim({address, static_cast<u16>(kFirstEphemeral + offset)}, false)) return true;
    }
  }
  return false;
}

Result<> InetPort::bind(Endpoint wanted) {
  if (wanted.port && wanted.port < kFirstUnprivileged &&
      !current_task().credentials().privileged()) {
    return Error(EACCES);
  }
  if (local.port || binding_.exchange(true)) return Error(EINVAL);
  user_ = current_task().credentials().user.effective;
  if (!(wanted.port ? claim(wanted, true) : claim_ephemeral(wanted.address))) {
    binding_ = false;
    return Error(EADDRINUSE);
  }
  return {};
}

Result<> InetPort::listen_alone(unsigned backlog) {
  Holding holding(bucket_for(local.port).lock);
  if (state == State::kFresh && is_taken({bound_address_, local.port}, true))
    return Error(EADDRINUSE);
  return listen(backlog);
}

void InetPort::stop_listening() {
  shut(true, true);
  state = State::kFresh;
  refuse_waiting_connections();
}

void InetPort::fail_to_connect(int reason) {
  error = reason;
  state = State::kFresh;
  shut(true, true);
}

// A reset that follows the end of the data is reported to a sender only.
void InetPort::break_off(int reason) {
  error = reason == ECONNRESET && receive_shut ? EPIPE : reason;
  shut(true, true);
}

void InetPort::note_refusal(Endpoint to) {
  if (!settings.wants_errors && (state != State::kConnected || to != remote)) return;
  error = ECONNREFUSED;
  was_shut();
}

TcpState InetPort::tcp_state() const {
  switch (state) {
    case State::kListening: return kTcpListen;
    case State::kConnecting: return kTcpSynSent;
    case State::kConnected:
      if (receive_shut) return send_shut ? kTcpClose : kTcpCloseWait;
      return send_shut ? kTcpFinWait2 : kTcpEstablished;
    default: return kTcpClose;
  }
}

void InetPort::withdraw() {
  if (!bound()) return;
  Bucket& bucket = bucket_for(local.port);
  Holding holding(bucket.lock);
  std::atomic<InetPort*>* link = &bucket.first;
  while (link->load(relaxed) != this) link = &link->load(relaxed)->next_bound_;
  link->store(next_bound_.load(relaxed), release);
}

void InetPort::peer_closed(Close manner) {
  manner == Close::kAbrupt ? break_off(ECONNRESET) : shut(true, false);
}
