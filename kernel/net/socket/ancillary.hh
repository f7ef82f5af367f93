// Ancillary data that travels with bytes or a datagram: who sent them, and perhaps open files.
// Only Unix sockets make any, and only they know how files travel: see ScmRights.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/ipc/stream/byte_stream.hh"
#include "kernel/net/socket/message.hh"
#include "kernel/task/pid_namespace.hh"

// With the ID that the process has in the caller's PID namespace.
inline ucred for_caller(ucred who) { return {id_for_caller(who.pid), who.uid, who.gid}; }

class Ancillary : public ByteStream::Attachment {
 public:
  using Files = HeapArray<Ref<File>>;
  static constexpr size_t kMaxFiles = 253;  // as on Linux

  virtual ~Ancillary() = default;
  // Gives up its files, or for MSG_PEEK shares them.
  virtual Result<Files> receive_files(bool /*peek*/) { return Files(); }

  ucred sender;

 protected:
  explicit Ancillary(const ucred& sender) : sender(sender) {}
};

// Owns what a sender has made, until a queue takes it over.
class OutgoingAncillary : Pinned {
 public:
  ~OutgoingAncillary() { delete ancillary_; }
  Ancillary* get() const { return ancillary_; }
  Ancillary* leak() { return std::exchange(ancillary_, nullptr); }

  // For one that is empty.
  void adopt(Ancillary* ancillary) { ancillary_ = ancillary; }
  Result<> name_sender(const ucred& sender);

 private:
  Ancillary* ancillary_ = nullptr;
};

// What a receiver gathers, and writes as control messages once it holds no lock.
class IncomingAncillary : Pinned {
 public:
  static ucred sender_of(const Ancillary* ancillary) {
    return ancillary ? ancillary->sender : ucred{0, kNobody, kNobody};
  }
  void collect(Ancillary& ancillary, bool peek);
  bool has_files() const { return files_.size() != 0; }

  void write_to(IncomingMessage& message, bool with_sender) {
    if (with_sender) message.add_control(SOL_SOCKET, SCM_CREDENTIALS, bytes_of(for_caller(sender)));
    if (lost_files_) message.result_flags |= MSG_CTRUNC;
    if (has_files()) install_files(message);
  }

  ucred sender = sender_of(nullptr);

 private:
  static constexpr u32 kNobody = 65534;
  void install_files(IncomingMessage& message);

  Ancillary::Files files_;
  bool lost_files_ = false;  // a peek had no memory to share them
};
