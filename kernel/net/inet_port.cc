#include "kernel/net/inet_port.hh"

#include "kernel/net/uplink.hh"
#include "kernel/proc/task.hh"

namespace {

constexpr u32 kFirstUnprivileged = 1024, kFirstEphemeral = 32768, kEphemeralCount = 28160;

struct alignas(kCacheLine) Bucket {
  SpinLock lock;
  std::atomic<InetPort*> first;
};
std::array<Bucket, 2 * kMaxCores> buckets;
static_assert(kFirstEphemeral % kMaxCores == 0 && kEphemeralCount % kMaxCores == 0);

Bucket& bucket_for(u16 number) { return buckets[number % buckets.size()]; }

// Ephemeral numbers are dealt out among this many cores, like cards.
u32 ephemeral_stride() { return std::bit_ceil(core_count()); }
PER_CORE PerCore<u32> ephemeral_cursor;

}  // namespace

Result<Ref<LocalPort>> LocalPort::spawn(const InetPort& listener, Endpoint local, Endpoint remote) {
  if (!may_allocate(Use::kProgram)) return Error(ENOBUFS);
  Ref<LocalPort> port = TRY(create<LocalPort>(SOCK_STREAM));
  port->local = local, port->remote = remote;
  port->settings = listener.settings;
  return port;
}

Borrowed<InetPort> InetPort::find(int type, Endpoint to, Endpoint from) {
  // The most specific match wins. Equals share the senders among them.
  InetPort* best = nullptr;
  u64 best_rank = 0;
  for (InetPort* port = bucket_for(to.port).first.load(acquire); port;
       port = port->next_bound_.load(acquire)) {
    if (port->type != type || port->local.port != to.port) continue;
    if (port->bound_address_ != INADDR_ANY && port->bound_address_ != to.address) continue;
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
  if (wanted.address && other.bound_address_ && wanted.address != other.bound_address_)
    return false;
  if (!may_share) return true;
  if (settings.reuses_port && other.settings.reuses_port && user_ == other.user_) return false;
  return !settings.reuses_address || !other.settings.reuses_address ||
         other.state == State::kListening;
}

bool InetPort::is_taken(Endpoint wanted, bool may_share) const {
  for (InetPort* port = bucket_for(wanted.port).first.load(acquire); port;
       port = port->next_bound_.load(acquire)) {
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
  return is_datagram() ? open_to_uplink() : Result<>();
}

Result<> InetPort::listen_alone(unsigned backlog) {
  if (Holding holding(bucket_for(local.port).lock); true) {
    if (state == State::kFresh && is_taken({bound_address_, local.port}, true))
      return Error(EADDRINUSE);
    TRY(listen(backlog));
  }
  return open_to_uplink();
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

// Lets other machines reach the port, if its address and the uplink allow.
Result<> InetPort::open_to_uplink() {
  if (!uplink || is_loopback(bound_address_) || open_to_uplink_.exchange(true)) return {};
  Result<> opened = uplink->open_number(type, local.port);
  open_to_uplink_ = static_cast<bool>(opened);
  return opened;
}

void InetPort::withdraw() {
  if (!bound()) return;
  if (open_to_uplink_) uplink->close_number(type, local.port);
  Bucket& bucket = bucket_for(local.port);
  Holding holding(bucket.lock);
  std::atomic<InetPort*>* link = &bucket.first;
  while (link->load(relaxed) != this) link = &link->load(relaxed)->next_bound_;
  link->store(next_bound_.load(relaxed), release);
}

void InetPort::peer_closed(Close manner) {
  // A reset that follows the end of the data is reported to a sender only.
  if (manner == Close::kAbrupt) error = receive_shut ? EPIPE : ECONNRESET;
  shut(true, manner == Close::kAbrupt);
}
