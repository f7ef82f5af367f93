#include "kernel/net/lwip/remote_sock.hh"

#include "kernel/net/lwip/buffers.hh"

namespace lwip {
namespace {

// A reader takes the lock to open the window only when it can open it by this much.
constexpr i32 kWindowStep = 16384;
// Fewer bytes than this are copied, since a frame or a page would be held for little.
constexpr size_t kLeastToHandOver = 1024;

}  // namespace

Result<RemoteSock*> RemoteSock::attach(TcpSock& socket, tcp_pcb& pcb) {
  RemoteSock* self = TRY(create_as<RemoteSock>()).leak();
  self->pcb_ = &Connection::of(pcb);
  self->state = socket.state == State::kConnected ? State::kConnected : State::kConnecting;
  self->set_peer(Ref(socket));
  socket.set_peer(Ref(*self));
  self->apply_settings();

  pcb.callback_arg = self;
  pcb.recv = [](void* self, tcp_pcb*, pbuf* data, err_t) { return of(self).receive(data); };
  pcb.poll = [](void* self, tcp_pcb*) { return of(self).tick(); };
  pcb.pollinterval = 1;
  pcb.sent = [](void* self, tcp_pcb*, u16) -> err_t {
    of(self).note_progress();
    of(self).output();
    return ERR_OK;
  };
  pcb.errf = [](void* self, err_t error) {
    of(self).pcb_ = nullptr;  // lwIP frees it
    bool was_connecting = of(self).state == State::kConnecting;
    of(self).fail(error != ERR_RST ? ETIMEDOUT : was_connecting ? ECONNREFUSED : ECONNRESET);
  };
  return self;
}

err_t RemoteSock::connected(void* self, tcp_pcb*, err_t) {
  of(self).state = State::kConnected;
  of(self).apply_settings();
  of(self).socket().finish_connecting();
  return ERR_OK;
}

// Settings.

void RemoteSock::apply_settings() {
  constexpr u32 kMillisecondsPerSecond = kSecond / kMillisecond;
  const TcpSettings& wanted = socket().tcp;
  IpFields ip = socket().settings.version_for(socket().remote.address).ip;
  pcb_->flags = (pcb_->flags & ~TF_NODELAY) | (wanted.no_delay ? TF_NODELAY : 0);
  pcb_->so_options = wanted.keeps_alive ? SOF_KEEPALIVE : 0;
  pcb_->keep_idle = wanted.idle_seconds * kMillisecondsPerSecond;
  pcb_->keep_intvl = wanted.probe_seconds * kMillisecondsPerSecond;
  pcb_->keep_cnt = wanted.probes;
  pcb_->ttl = ip.time_to_live;
  pcb_->tos = ip.type_of_service;
  // lwIP cannot cut up a segment that it has made already.
  if (wanted.largest_segment && !pcb_->unsent)
    pcb_->mss = std::min(pcb_->mss, wanted.largest_segment);
  if (socket().remote.address.is_ipv6()) pcb_->mss = std::min(pcb_->mss, kIpv6Segment);
  note_progress();
}

void RemoteSock::peer_settings_changed() {
  InShard entered(shard_);
  if (!pcb_) return;
  apply_settings();
  if (pcb_->flags & TF_ACK_DELAY && !socket().tcp.delays_acknowledgements)
    tcp_set_flags(pcb_, TF_ACK_NOW);
  output();
}

TcpSock::Progress RemoteSock::progress() {
  InShard entered(shard_);
  if (!pcb_) return {};
  u32 in_flight = std::min<u32>(pcb_->snd_nxt - pcb_->lastack, in_stack_);
  return {outstanding() - in_flight,
          in_flight,
          pcb_->snd_wnd,
          pcb_->cwnd,
          pcb_->nrtx,
          pcb_->sa * kSlowTick / 8,
          pcb_->rto * kSlowTick};
}

// Sending.

void RemoteSock::note_progress() {
  if (socket().tcp.user_timeout_milliseconds) last_progress_ = monotonic_now();
}

bool RemoteSock::write(std::span<const u8> bytes, bool may_be_sliced) {
  if (may_be_sliced && bytes.size() >= kLeastToHandOver) return write_slice(*pcb_, bytes);
  return own(tcp_write)(pcb_, bytes.data(), bytes.size(), TCP_WRITE_FLAG_COPY) == ERR_OK;
}

// Whatever lwIP cannot take yet waits for an acknowledgement, or for the next tick.
void RemoteSock::pass_on_output() {
  // lwIP cuts segments to half the largest window so far, but not if that is zero. It would be
  // confused to find later that they are too large.
  if (pcb_->snd_wnd_max < 2) pcb_->snd_wnd_max = 2 * pcb_->mss;
  if (ByteStream::Reader reader(stream); true) {
    while (u16 size = std::min<size_t>(reader.front().size(), tcp_sndbuf(pcb_))) {
      if (!write(reader.front().first(size), reader.may_be_sliced())) break;
      in_stack_ += size;
      reader.skip(size);
    }
    reader.commit();
  }
}

// TCP_CORK keeps less than a segment back, but not for long.
bool RemoteSock::is_held_back() {
  constexpr Nanoseconds kLongestDelay = 100 * kMillisecond;  // and then until the next tick
  bool is_short = socket().tcp.corked && !receive_shut && stream.size() < pcb_->mss;
  if (is_short && !held_since_) held_since_ = monotonic_now();
  if (!is_short || monotonic_now() - held_since_ >= kLongestDelay) held_since_ = 0;
  return held_since_;
}

void RemoteSock::output() {
  shard_.connections.wake(*pcb_);
  if (!pcb_->unacked && !pcb_->unsent) note_progress();
  bool ending = has_ended();
  if (!sent_end_ && !stream.empty() && !is_held_back()) pass_on_output();
  in_stack_ = TCP_SND_BUF - pcb_->snd_buf;  // tcp_sndbuf() stops at 16 bits
  socket().write_space(stream);

  // After both ends, lwIP gives up on a slow reader within a minute. So ours waits for the data.
  bool delays_end = pcb_->state == CLOSE_WAIT && pcb_->unsent;
  if (ending && !sent_end_ && stream.empty() && !delays_end) {
    sent_end_ = true;
    own(tcp_shutdown)(pcb_, false, true);
  }
  own(tcp_output)(pcb_);
  if (!sent_end_ || awaits_input_ || (socket().tcp.lingers && in_stack_)) return;
  own(tcp_shutdown)(detach(), true, false);
  finish();
}

void RemoteSock::data_ready() {
  InShard entered(shard_);
  if (pcb_) output();
}

err_t RemoteSock::tick() {
  Nanoseconds timeout = socket().tcp.user_timeout_milliseconds * kMillisecond;
  if (timeout && (pcb_->unacked || pcb_->unsent) && monotonic_now() - last_progress_ > timeout)
    return abort(ETIMEDOUT);
  output();
  return ERR_OK;
}

// Receiving. The window bounds what waits in the socket's stream.

err_t RemoteSock::receive(pbuf* data) {
  TcpSock& socket = this->socket();
  if (!data) {
    awaits_input_ = false;
    socket.end_input();
    output();
    return ERR_OK;
  }

  if (socket.state == State::kClosed) return own(pbuf_free)(data), abort(ECONNRESET);
  withheld_ += data->tot_len;
  Result<> added = pass_on_input(data);
  socket.data_ready();
  return added ? err_t{ERR_OK} : abort(ENOBUFS);
}

// Takes the chain over, piece by piece.
Result<> RemoteSock::pass_on_input(pbuf* data) {
  AtExit discard([&] { data ? own(pbuf_free)(data) : 0; });
  ByteStream::Writer writer(socket().stream);
  while (data) {
    pbuf* next = data->next;
    std::span bytes(static_cast<u8*>(data->payload), data->len);
    if (Frame* frame = bytes.size() >= kLeastToHandOver ? frame_owned_by(*data) : nullptr) {
      TRY(writer.adopt(frame, bytes));
    } else {
      for (IoBuffer from = IoBuffer::of_kernel(bytes); from.remaining();)
        TRY(writer.append(from.remaining(), {}, from));
      if (next) own(pbuf_ref)(next);
      own(pbuf_free)(data);
    }
    data = next;
  }
  return {};
}

void RemoteSock::write_space(const ByteStream& drained) {
  Borrowed<TcpSock> reader = peer();
  if (!reader) return;
  // SO_RCVBUF narrows the window, by never giving part of it back.
  i32 unwanted = TCP_WND - std::clamp<i32>(reader->tcp.window, 2 * kWindowStep, TCP_WND);
  auto consumed = [&] { return static_cast<i32>(withheld_ - drained.size()) - unwanted; };
  if (consumed() < kWindowStep) return;
  InShard entered(shard_);
  for (i32 left = consumed(), step; pcb_ && left > 0; left -= step) {
    step = std::min<size_t>(left, UINT16_MAX);
    withheld_ -= step;
    shard_.connections.wake(*pcb_);
    own(tcp_recved)(pcb_, step);
  }
}

// Ending.

void RemoteSock::peer_closed(Close manner) {
  InShard entered(shard_);
  if (!pcb_) return;
  if (manner == Close::kAbrupt || pcb_->state == SYN_SENT) {
    abort(ECONNRESET);
    return;
  }
  receive_shut = true;
  awaits_input_ = false;
  output();
}

bool RemoteSock::cancel_request() {
  InShard entered(shard_);
  if (!pcb_ || pcb_->state != SYN_SENT) return false;
  abort(ECONNRESET);
  return true;
}

err_t RemoteSock::abort(int reason) {
  own(tcp_abort)(detach());
  fail(reason);
  return ERR_ABRT;
}

void RemoteSock::fail(int reason) {
  TcpSock& socket = this->socket();
  if (socket.state == State::kConnecting) {
    socket.set_peer(nullptr);
    socket.fail_to_connect(reason);
  } else {
    socket.reset(reason);
  }
  finish();
}

tcp_pcb* RemoteSock::detach() {
  pcb_->callback_arg = nullptr;
  pcb_->recv = nullptr, pcb_->poll = nullptr, pcb_->sent = nullptr, pcb_->errf = nullptr;
  return std::exchange(pcb_, nullptr);
}

void RemoteSock::finish() {
  state = State::kClosed;
  discard_input();
  in_stack_ = 0;
  socket().write_space(stream);
  set_peer(nullptr);
  unref();
}

}  // namespace lwip
