// Between control messages and the parcels that carry them through a Unix socket.
#pragma once

#include "kernel/net/socket/parcel.hh"
#include "kernel/net/socket/socket.hh"

// Owns a parcel that has yet to be sent, or has been taken out of its socket.
class OwnedParcel : Pinned {
 public:
  OwnedParcel() = default;
  ~OwnedParcel() { delete parcel_; }
  Parcel* get() const { return parcel_; }
  Parcel* leak() { return std::exchange(parcel_, nullptr); }

  // Makes one in the name of the calling process.
  Result<> sign();
  Result<> pack(const OutgoingMessage& message);
  // Makes another with no files, for a later part of the same write.
  Result<> renew(const ucred& sender);

 private:
  Parcel* parcel_ = nullptr;
};

// What a receiver gathers, and hands to the program once it holds no lock.
class Delivery : Pinned {
 public:
  static ucred sender_of(const Parcel* parcel) {
    return parcel ? parcel->sender : ucred{0, kNobody, kNobody};
  }
  // Takes the parcel's files, or for MSG_PEEK shares them.
  void collect(Parcel* parcel, bool peek);
  bool has_files() const { return files_.size() != 0; }

  void hand_over(IncomingMessage& message, bool with_sender) {
    if (with_sender) message.add_control(SOL_SOCKET, SCM_CREDENTIALS, bytes_of(sender));
    if (lost_files_) message.result_flags |= MSG_CTRUNC;
    if (has_files()) install_files(message);
  }

  ucred sender = sender_of(nullptr);

 private:
  static constexpr u32 kNobody = 65534;
  void install_files(IncomingMessage& message);

  Parcel::Files files_;
  bool lost_files_ = false;  // a peek had no memory to share them
};
