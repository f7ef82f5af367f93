// A TCP connection to another machine. To the socket it is a peer like any other: the socket
// writes into its stream, and it writes into the socket's.
//
// It lasts while lwIP's control block or the socket refers to it. It lets go of the control block
// once lwIP has nothing more to tell the socket.
#pragma once

#include "kernel/net/lwip/shard.hh"
#include "kernel/net/tcp/tcp_sock.hh"

namespace lwip {

class RemoteSock final : public TcpSock, public SlabAllocated<RemoteSock> {
 public:
  // Joins the socket's sock to the control block. The caller is in its shard, as for the next
  // three.
  static Result<RemoteSock*> attach(TcpSock& socket, tcp_pcb& pcb);
  static err_t connected(void* self, tcp_pcb*, err_t);
  // Resets the connection, and tells the socket why. A callback returns what this does.
  err_t abort(int reason);
  // Whether it has something to pass to lwIP, which could not take it yet.
  bool has_output() const { return !sent_end_ && (!stream.empty() || has_ended()); }

  static RemoteSock& of(void* self) { return *static_cast<RemoteSock*>(self); }

  // The socket calls these.
  void data_ready() override;
  void write_space(const ByteStream& drained) override;
  void peer_closed(Close manner) override;
  bool cancel_request() override;
  u32 outstanding() const override { return stream.size() + in_stack_.load(relaxed); }
  Progress progress() override;
  void peer_settings_changed() override;

 private:
  void state_changed() override { data_ready(); }

  TcpSock& socket() const { return *peer(); }
  void apply_settings();
  void output();
  void note_progress();
  void pass_on_output();
  bool write(std::span<const u8> bytes, bool may_be_sliced);
  bool is_held_back();
  err_t receive(pbuf* data);
  Result<> pass_on_input(pbuf* data);
  err_t tick();
  void fail(int reason);
  tcp_pcb* detach();
  void finish();

  Shard& shard_ = Shard::current();
  Connection* pcb_ = nullptr;
  bool sent_end_ = false, awaits_input_ = true;
  Nanoseconds last_progress_ = 0, held_since_ = 0;
  std::atomic<u32> in_stack_ = 0;  // written to lwIP, and not yet acknowledged
  std::atomic<u32> withheld_ = 0;  // from the receive window, for bytes given to the socket
};

}  // namespace lwip
