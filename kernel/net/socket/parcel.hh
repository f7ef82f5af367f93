// What can travel with bytes through a Unix socket: the sender's identity, and open files.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/cred/user_account.hh"
#include "kernel/net/address/abi.hh"

class UnixSock;

class Parcel final : public Retirable, public SlabAllocated<Parcel> {
 public:
  static constexpr size_t kMaxFiles = 253;  // as on Linux
  using Files = HeapArray<Ref<File>>;

  explicit Parcel(const ucred& sender) : sender(sender) {}
  ~Parcel() override { take_files(); }

  bool has_files() const { return files.size() != 0; }
  // Closing a socket discards the parcels in it, which may close more sockets. So files are closed
  // later, where no lock is held and the stack is shallow: at the end of the outermost Sweep if
  // there is one, and otherwise after a grace period.
  void discard();
  class Sweep : ::Pinned {
   public:
    Sweep();
    ~Sweep();
    static bool is_under_way();

   private:
    friend class Parcel;
    Parcel* discarded_ = nullptr;
  };

  // These three keep the collector of cycles informed, and are defined with it. The caller of the
  // first holds no lock, and gets ETOOMANYREFS if its user has too many files in flight.
  Result<> address_to(UnixSock& sock);
  Files take_files();
  Files copy_files();

  ucred sender;
  Files files;

 private:
  friend class CycleCollector;
  void reclaim() override;

  Ref<UserAccount> account_;     // which the files count against, unless root sent them
  Ref<Refcounted> destination_;  // a UnixSock, if the files include Unix sockets
  ListLink<Parcel> flight_link_;
  Parcel* next_for_holder_ = nullptr;
  Parcel* next_discarded_ = nullptr;
};
