#include "kernel/net/inet/inet_sock.hh"

#include <numeric>

#include "kernel/net/interface/interface.hh"
#include "kernel/random/random.hh"
#include "kernel/task/task.hh"

namespace {

constexpr u32 kFirstUnprivileged = 1024;

// An interrupt walks a chain for each packet, so only root may make a bucket larger than this.
constexpr u32 kFullBucket = 4096;

struct alignas(kCacheLine) Bucket {
  SpinLock lock;
  u32 size = 0;  // under the lock, which readers of the chains do not take
  std::array<std::atomic<InetSock*>, InetSock::kChainsInBucket> chains;
};
std::array<Bucket, InetSock::kBuckets> buckets;
static_assert(InetSock::kFirstEphemeral % kMaxCores == 0 &&
              InetSock::kEphemeralCount % kMaxCores == 0);

Bucket& bucket_for(u16 port) { return buckets[port % buckets.size()]; }
std::atomic<InetSock*>& chain_for(u16 port) {
  return bucket_for(port).chains[port / buckets.size() % InetSock::kChainsInBucket];
}

// Ephemeral ports are dealt out among this many cores, like cards.
u32 ephemeral_stride() { return std::bit_ceil(core_count()); }
PER_CORE PerCore<u32> ephemeral_cursor;

Result<> check_privilege(u16 port) {
  bool is_reserved = port && port < kFirstUnprivileged;
  return is_reserved && !current_task().credentials().can(CAP_NET_BIND_SERVICE) ? Error(EACCES)
                                                                                : Result<>();
}

}  // namespace

InetSock* InetSock::first_bound(u16 port) {
  return chain_for(port).load(acquire);  // pairs with claim()
}

void InetSock::add_all_to(SockSnapshot& snapshot) {
  for (unsigned bucket = 0; bucket < kBuckets; bucket++, yield_point()) {
    for (std::atomic<InetSock*>& chain : buckets[bucket].chains) {
      // Acquire: both pair with claim().
      for (InetSock* sock = chain.load(acquire); sock; sock = sock->next_bound_.load(acquire))
        snapshot.add(*sock);
    }
  }
  snapshot.add_open([](int family) { return family == AF_INET || family == AF_INET6; });
}

Borrowed<InetSock> InetSock::find(int type, const Endpoint& to, const Endpoint& from, bool lite) {
  // The most specific match wins, and then a listener of this core's. Equals share the senders.
  InetSock* best = nullptr;
  u64 best_rank = 0;
  for_each_receiver(type, to, from, lite, [&](InetSock& sock) {
    bool is_connected = sock.state == State::kConnected, is_bound = !!sock.bound_address_;
    u64 rank = u64{1} << 35 | u64{is_connected} << 34 | u64{is_bound} << 33;
    if (sock.settings.reuses_port) [[unlikely]] {
      u64 sender = 2 * (from.address.digest() + from.port) + 1;
      rank |= u64{sock.prefers_this_core()} << 32 |
              hash_word(hash_word(reinterpret_cast<u64>(&sock), 32) * sender, 32);
    }
    if (rank > best_rank) best = &sock, best_rank = rank;
  });
  return best;
}

bool InetSock::clashes_with(const InetSock& other, IpAddress address, bool may_share) const {
  if (&other == this || other.type != type) return false;
  if (settings.is_lite != other.settings.is_lite) return false;
  auto both_cover = [&](IpAddress target) {
    return covers(address, target) && other.covers(other.bound_address_, target);
  };
  IpAddress named = address ?: other.bound_address_;
  if (!(named ? both_cover(named) : both_cover(INADDR_LOOPBACK) || both_cover(kIpv6Loopback)))
    return false;
  if (!may_share) return true;
  if (settings.reuses_port && other.settings.reuses_port && user == other.user) return false;
  return !settings.reuses_address || !other.settings.reuses_address ||
         other.state == State::kListening;
}

bool InetSock::has_other_peer_than(const InetSock& other) const {
  return binding_ && only_peer_.port && other.only_peer_.port &&
         (only_peer_.port != other.only_peer_.port ||
          only_peer_.address != other.only_peer_.address);
}

bool InetSock::is_taken(Endpoint wanted, bool may_share) const {
  bool taken = false;
  for_each_on_port(wanted.port, [&](const InetSock& other) {
    taken =
        taken || (!has_other_peer_than(other) && clashes_with(other, wanted.address, may_share));
  });
  return taken;
}

bool InetSock::claim(Endpoint wanted, bool may_share) {
  if (is_taken(wanted, may_share)) return false;
  Bucket& bucket = bucket_for(wanted.port);
  Holding holding(bucket.lock);
  if (is_taken(wanted, may_share)) return false;
  if (bucket.size >= kFullBucket && !current_task().credentials().can(CAP_NET_ADMIN)) return false;
  bucket.size++;
  local = wanted;
  bound_address_ = wanted.address;
  hashed_port_.store(wanted.port, relaxed);
  std::atomic<InetSock*>& first = chain_for(wanted.port);
  next_bound_.store(first.load(relaxed), release);  // pairs with for_each_on_port()
  first.store(this, release);
  bound_.store(true, release);
  return true;
}

// Once the core's own ports seem used up, it tries them all in a random order, so that the search
// stays short until very few are left.
bool InetSock::claim_ephemeral(IpAddress address) {
  constexpr unsigned kOwnTries = 8;
  auto claim_at = [&](u32 offset) {
    u16 port = kFirstEphemeral + offset % kEphemeralCount;
    bool may_go_abroad =
        ethernet && type == SOCK_STREAM && !only_peer_.port && !is_loopback(address);
    return !(may_go_abroad && ethernet->has_connection_from(port)) && claim({address, port}, false);
  };
  for (unsigned tries = 0; tries < kOwnTries; tries++, yield_point()) {
    if (claim_at(++*ephemeral_cursor * ephemeral_stride() + this_core())) return true;
  }

  u64 draw = random_word();
  u32 start = (draw >> 32) % kEphemeralCount, step = draw % kEphemeralCount;
  while (std::gcd(step, kEphemeralCount) != 1) step++;
  for (u32 tries = 0; tries < kEphemeralCount; tries++, yield_point()) {
    if (claim_at(start + tries * step)) return true;
  }
  return false;
}

Result<> InetSock::check_bind(Endpoint wanted) const {
  TRY(check_privilege(wanted.port));
  if (state == State::kConnected) return {};  // its connection may have ended, and freed its port
  if (has_port()) return Error(EINVAL);
  return wanted.port && is_taken(wanted, true) ? Error(EADDRINUSE) : Result<>();
}

Result<> InetSock::bind(Endpoint wanted) { return bind_for(wanted, {}); }

Result<> InetSock::bind_to_reach(Endpoint peer) {
  return bound() ? Result<>() : bind_for({bound_address_}, peer);
}

Result<> InetSock::bind_for(Endpoint wanted, Endpoint only_peer) {
  if (has_port() || binding_.exchange(true)) return Error(EINVAL);
  is_ephemeral_ = !wanted.port;
  only_peer_ = only_peer;
  if (is_ephemeral_ ? claim_ephemeral(wanted.address)
                    : !is_taken_by_connection(wanted) && claim(wanted, true))
    return {};
  binding_ = false;
  return Error(EADDRINUSE);
}

void InetSock::unbind() {
  if (!bound()) return;
  u16 port = hashed_port_.load(relaxed);
  Bucket& bucket = bucket_for(port);
  Holding holding(bucket.lock);
  if (!bound() || port != hashed_port_.load(relaxed)) return;
  std::atomic<InetSock*>* link = &chain_for(port);
  while (link->load(relaxed) != this) link = &link->load(relaxed)->next_bound_;
  link->store(next_bound_.load(relaxed), release);
  bucket.size--;

  bound_.store(false, relaxed);
  binding_.store(false, release);
}

bool InetSock::give_up_ephemeral() {
  local.address = bound_address_;
  if (!is_ephemeral_) return false;
  unbind();
  return true;
}

Result<> InetSock::listen_alone() {
  Holding holding(bucket_for(local.port).lock);
  if (state == State::kUnconnected && is_taken({bound_address_, local.port}, true))
    return Error(EADDRINUSE);
  return start_listening();
}
