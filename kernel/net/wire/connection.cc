#include "kernel/net/wire/connection.hh"

namespace wire {
namespace {

// A reader takes the lock to open the window only when it can open it by this much.
constexpr i32 kWindowStep = 16384;

}  // namespace

Result<Connection*> Connection::attach(InetPort& socket, tcp_pcb& pcb) {
  Connection* self = TRY(create<Connection>(SOCK_STREAM)).leak();
  self->pcb_ = &pcb;
  self->last_progress_ = monotonic_now();
  self->state = socket.state.load();
  self->set_peer(Ref(socket));
  socket.set_peer(Ref(*self));
  self->apply_settings();

  tcp_arg(&pcb, self);
  tcp_recv(&pcb, [](void* self, tcp_pcb*, pbuf* data, err_t) { return of(self).receive(data); });
  tcp_poll(&pcb, [](void* self, tcp_pcb*) { return of(self).tick(); }, 1);
  tcp_sent(&pcb, [](void* self, tcp_pcb*, u16) -> err_t {
    of(self).last_progress_ = monotonic_now();
    of(self).pump();
    return ERR_OK;
  });
  tcp_err(&pcb, [](void* self, err_t error) {
    of(self).pcb_ = nullptr;  // lwIP frees it
    of(self).fail(error == ERR_RST ? ECONNRESET : ETIMEDOUT);
  });
  return self;
}

err_t Connection::connected(void* self, tcp_pcb*, err_t) {
  InetPort& socket = of(self).socket();
  of(self).state = State::kConnected;
  State connecting = State::kConnecting;
  socket.state.compare_exchange_strong(connecting, State::kConnected);
  socket.writable.wake_all(kOutputReady);
  return ERR_OK;
}

// Settings.

void Connection::apply_settings() {
  constexpr u32 kMillisecondsPerSecond = kSecond / kMillisecond;
  const Settings& wanted = socket().settings;
  pcb_->flags = (pcb_->flags & ~TF_NODELAY) | (wanted.no_delay ? TF_NODELAY : 0);
  pcb_->so_options = SOF_REUSEADDR | (wanted.keeps_alive ? SOF_KEEPALIVE : 0);
  pcb_->keep_idle = wanted.idle_seconds * kMillisecondsPerSecond;
  pcb_->keep_intvl = wanted.probe_seconds * kMillisecondsPerSecond;
  pcb_->keep_cnt = wanted.probes;
  pcb_->ttl = wanted.time_to_live;
  pcb_->tos = wanted.type_of_service;
}

void Connection::peer_settings_changed() {
  Turn turn;
  if (!pcb_) return;
  apply_settings();
  tcp_output(pcb_);
}

// Sending.

// Whatever lwIP cannot take yet waits for an acknowledgement, or for the next tick.
void Connection::pass_on_output() {
  // lwIP cuts segments to half the largest window so far, but not if that is zero. It would be
  // confused to find later that they are too large.
  if (pcb_->snd_wnd_max < 2) pcb_->snd_wnd_max = 2 * pcb_->mss;
  if (ByteStream::Reader reader(stream); true) {
    while (u16 size = std::min<size_t>(reader.front().size(), tcp_sndbuf(pcb_))) {
      if (tcp_write(pcb_, reader.front().data(), size, TCP_WRITE_FLAG_COPY) != ERR_OK) break;
      reader.skip(size);
    }
    reader.commit();
  }
  socket().room_made(*this);
}

void Connection::pump() {
  bool ending = receive_shut.load(acquire);
  if (!sent_end_ && !stream.empty()) pass_on_output();

  // After both ends, lwIP gives up on a slow reader within a minute. So ours waits for the data.
  bool delays_end = pcb_->state == CLOSE_WAIT && pcb_->unsent;
  if (ending && !sent_end_ && stream.empty() && !delays_end) {
    sent_end_ = true;
    tcp_shutdown(pcb_, false, true);
  }
  tcp_output(pcb_);
  if (!sent_end_ || awaits_input_) return;
  tcp_shutdown(detach(), true, false);
  let_go();
}

void Connection::data_arrived() {
  Turn turn;
  if (pcb_) pump();
}

err_t Connection::tick() {
  Nanoseconds now = monotonic_now(),
              patience = socket().settings.patience_milliseconds * kMillisecond;
  if (!pcb_->unacked && !pcb_->unsent) last_progress_ = now;
  if (patience && now - last_progress_ > patience) return abort(ETIMEDOUT);
  pump();
  return ERR_OK;
}

// Receiving. The window bounds what waits in the socket's stream.

err_t Connection::receive(pbuf* data) {
  InetPort& socket = this->socket();
  if (!data) {
    awaits_input_ = false;
    socket.shut(true, false);
    pump();
    return ERR_OK;
  }

  AtExit discard([&] { pbuf_free(data); });
  if (socket.state == State::kClosed) return abort(ECONNRESET);
  withheld_ += data->tot_len;
  Result<u32> added = 0;
  if (ByteStream::Writer writer(socket.stream); true) {
    for (pbuf* piece = data; piece && added; piece = piece->next) {
      IoBuffer from = IoBuffer::of_kernel({static_cast<u8*>(piece->payload), piece->len});
      while (added && from.remaining()) added = writer.append(from.remaining(), {}, from);
    }
  }
  socket.data_arrived();
  return added ? err_t{ERR_OK} : abort(ENOBUFS);
}

void Connection::room_made(Port& socket) {
  auto consumed = [&] { return static_cast<i32>(withheld_ - socket.stream.size()); };
  if (consumed() < kWindowStep) return;
  Turn turn;
  for (i32 left = consumed(), step; pcb_ && left > 0; left -= step) {
    step = std::min<size_t>(left, UINT16_MAX);
    withheld_ -= step;
    tcp_recved(pcb_, step);
  }
}

// Ending.

void Connection::peer_closed(Close manner) {
  Turn turn;
  if (!pcb_) return;
  if (manner == Close::kAbrupt || pcb_->state == SYN_SENT) {
    abort(ECONNRESET);
    return;
  }
  receive_shut = true;
  awaits_input_ = false;
  pump();
}

err_t Connection::abort(int reason) {
  tcp_abort(detach());
  fail(reason);
  return ERR_ABRT;
}

void Connection::fail(int reason) {
  InetPort& socket = this->socket();
  if (socket.state == State::kConnecting) {
    socket.set_peer(nullptr);
    socket.fail_to_connect(reason == ECONNRESET ? ECONNREFUSED : reason);
  } else {
    socket.break_off(reason);
  }
  let_go();
}

tcp_pcb* Connection::detach() {
  tcp_arg(pcb_, nullptr);
  tcp_recv(pcb_, nullptr);
  tcp_poll(pcb_, nullptr, 1);
  tcp_sent(pcb_, nullptr);
  tcp_err(pcb_, nullptr);
  return std::exchange(pcb_, nullptr);
}

void Connection::let_go() {
  state = State::kClosed;
  discard_input();
  set_peer(nullptr);
  unref();
}

}  // namespace wire
