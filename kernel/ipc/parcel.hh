// What can travel with bytes through a Unix socket: the sender's identity, and open files.
#pragma once

#include "fs/file.hh"
#include "kernel/ipc/socket_abi.hh"

class Parcel final : public Retirable, public SlabAllocated<Parcel> {
 public:
  static constexpr size_t kMaxFiles = 253;  // as on Linux

  explicit Parcel(const ucred& sender) : sender(sender) {}
  ~Parcel() override = default;

  bool has_files() const { return files.size() != 0; }
  // Closing a socket discards the parcels in it, which may close more sockets. So files are closed
  // later, where no lock is held and the stack is shallow.
  void discard() { has_files() ? retire() : delete this; }

  ucred sender;
  HeapArray<Ref<File>> files;
};
