#include "kernel/net/lwip/connections.hh"

#include "kernel/net/lwip/remote_sock.hh"

namespace lwip {
namespace {

// The shards divide this among them, for half-open connections and again for TIME-WAIT.
constexpr unsigned kMostAging = 256, kMostAgingInShard = 64;
constexpr unsigned kTicksInOneStep = 128;

}  // namespace

Connection* Connections::create() {
  auto* connection = new Connection;
  if (!connection) return nullptr;
  if (!Shard::current().has_had_connections) Shard::current().has_had_connections = true;
  add_to_awake(*connection);
  return connection;
}

void Connections::destroy(Connection& connection) {
  wake(connection);
  if (next_to_tick_ == &connection) next_to_tick_ = awake_.after(&connection);
  awake_.remove(&connection);
  set_age_class(connection, CLOSED);
  if (connection.tuple_.ports) tree_.remove(&connection);
  delete &connection;
}

Connection* Connections::find(const FourTuple& tuple) const {
  Connection* found = tree_.last_that([&](const Connection& one) { return one.tuple_ <= tuple; });
  return found && found->tuple_ == tuple ? found : nullptr;
}

bool Connections::has_local_port(u16 port) const {
  Connection* found =
      tree_.last_that([&](const Connection& one) { return one.tuple_.local().port <= port; });
  return found && found->tuple_.local().port == port;
}

// lwIP's lists.

void Connections::show(Connection& connection) {
  wake(connection);
  connection.next = nullptr;
  (connection.state == TIME_WAIT ? own(tcp_tw_pcbs) : own(tcp_active_pcbs)) = &connection;
}

void Connections::file_what_is_shown() {
  tcp_pcb* shown =
      std::exchange(own(tcp_active_pcbs), nullptr) ?: std::exchange(own(tcp_tw_pcbs), nullptr);
  if (!shown) return;
  Connection& connection = Connection::of(*shown);
  if (!connection.tuple_.ports) {
    connection.tuple_ = {{address_of(shown->local_ip), shown->local_port},
                         {address_of(shown->remote_ip), shown->remote_port}};
    tree_.insert(&connection);
  }
  tcp_state state = shown->state == SYN_RCVD || shown->state == TIME_WAIT ? shown->state : CLOSED;
  if (state == connection.aged_as_) return;
  set_age_class(connection, state);
  if (state != CLOSED &&
      aging(state).count > std::max(kMostAging / Shard::count(), kMostAgingInShard))
    own(tcp_abandon)(aging(state).oldest_first.front(), false);
}

void Connections::set_age_class(Connection& connection, tcp_state state) {
  if (tcp_state old = std::exchange(connection.aged_as_, state); old != CLOSED)
    aging(old).oldest_first.remove(&connection), aging(old).count--;
  if (state != CLOSED) aging(state).oldest_first.push_back(&connection), aging(state).count++;
}

// Ticks.

// lwIP's count of ticks follows the clock, since it gets none while all connections doze.
void Connections::add_to_awake(Connection& connection) {
  if (awake_.empty()) {
    own(tcp_ticks) = monotonic_now() / kSlowTick;
    Shard::current().clock.hurry();
  }
  connection.is_awake_ = true;
  awake_.push_front(&connection);
}

void Connections::rouse(Connection& connection) {
  if (connection.deadline() != kForever) dozing_.remove(connection);
  add_to_awake(connection);
}

void Connections::wake_all() {
  for (Connection* connection = tree_.front(); connection; connection = tree_.after(connection))
    wake(*connection);
}

Nanoseconds Connection::fire(Nanoseconds) {
  Shard::current().connections.add_to_awake(*this);
  return kForever;
}

// When lwIP's timers, or the sock, will next have anything to do.
Nanoseconds Connection::next_need(Nanoseconds now) const {
  auto after_last_activity = [&](u64 milliseconds) -> Nanoseconds {
    return now - (own(tcp_ticks) - tmr) * kSlowTick + milliseconds * kMillisecond + kSlowTick;
  };
  if (state == TIME_WAIT) return after_last_activity(2 * TCP_MSL);
  bool is_open = state == ESTABLISHED || state == CLOSE_WAIT;
  if (!is_open && state != FIN_WAIT_2) return now;
  if (unsent || unacked || ooseq || refused_data || persist_backoff) return now;
  if (flags & (TF_ACK_DELAY | TF_ACK_NOW | TF_CLOSEPEND)) return now;
  if (callback_arg && RemoteSock::of(callback_arg).has_output()) return now;
  if (!is_open) return flags & TF_RXCLOSED ? after_last_activity(TCP_FIN_WAIT_TIMEOUT) : kForever;
  if (!(so_options & SOF_KEEPALIVE)) return kForever;
  return after_last_activity(keep_idle + u64{keep_cnt_sent} * keep_intvl);
}

// `next_to_tick_` moves on if the connection is destroyed.
void Connections::give_tick(Connection& connection, Nanoseconds now) {
  if (!is_local_address(connection.tuple_.local_address))
    return own(tcp_abandon)(&connection, false);
  showing(&connection, [&] {
    // lwIP stamps a block with an eight-bit count of its timer's calls, and passes over one that
    // seems to have had this call. The stamp is then unchanged.
    u8 stamp = connection.last_timer;
    own(tcp_fasttmr)();
    if (next_to_tick_ == &connection && connection.last_timer == stamp) own(tcp_fasttmr)();
    own(tcp_ticks) = now / kSlowTick - is_slow_tick_;
    if (is_slow_tick_) own(tcp_slowtmr)();
  });
  if (next_to_tick_ != &connection) return;
  next_to_tick_ = awake_.after(&connection);
  Nanoseconds need = connection.next_need(now);
  if (need <= now) return;
  awake_.remove(&connection);
  connection.is_awake_ = false;
  if (need != kForever) dozing_.insert(connection, need);
}

bool Connections::tick(Nanoseconds now) {
  if (!next_to_tick_) {
    dozing_.fire_due(now);
    is_slow_tick_ = !is_slow_tick_;
    next_to_tick_ = awake_.front();
  }
  for (unsigned count = 0; next_to_tick_ && count < kTicksInOneStep; count++)
    give_tick(*next_to_tick_, now);
  return next_to_tick_;
}

}  // namespace lwip
