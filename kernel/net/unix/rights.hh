// SCM_RIGHTS: open files on their way through a Unix socket.
#pragma once

#include "kernel/cred/user_account.hh"
#include "kernel/net/socket/ancillary.hh"

class UnixSock;

// A kind of file that holds other files, where the collector of cycles cannot see them.
inline const FileType* unsendable_type;

class ScmRights final : public Ancillary, public Retirable, public SlabAllocated<ScmRights> {
 public:
  explicit ScmRights(const ucred& sender) : Ancillary(sender) {}
  ~ScmRights() override { leave_flight(); }

  // Takes the files, and perhaps another sender, from a program's control messages.
  Result<> parse(const OutgoingMessage& message);
  // The caller holds no lock, and gets ETOOMANYREFS if its user has too many files in flight.
  Result<> address_to(UnixSock& destination);
  Result<Files> receive_files(bool peek) override;

  // Closing a socket discards the files in it, which may close more sockets. So files are closed
  // later, where no lock is held and the stack is shallow: at the end of the outermost CloseScope
  // if there is one and they are not too many, and otherwise after a grace period.
  void discard() override;
  class CloseScope : ::Pinned {
   public:
    CloseScope();
    ~CloseScope();
    static bool is_open();

   private:
    friend class ScmRights;
    ScmRights* discarded_ = nullptr;
  };

 private:
  friend class CycleCollector;
  friend struct CycleTrace;
  Result<> add_files(std::span<const u8> numbers);
  void leave_flight();
  void reclaim() override;

  Files files_;
  Ref<UserAccount> account_;  // which the files count against, unless root sent them
  ScmRights* next_discarded_ = nullptr;

  // For the cycle collector, if the files include Unix sockets.
  UnixSock* destination_ = nullptr;  // counted
  UnixSock* holder_ = nullptr;       // whose trace lists it
  ListLink<ScmRights> flight_link_, trace_link_;
};

// What a send on a Unix socket carries beside its bytes.
class UnixAncillary : public OutgoingAncillary {
 public:
  Result<> parse(const OutgoingMessage& message) {
    return message.control.empty() ? Result<>() : parse_control(message);
  }
  // The sender is named if either end wants to know it.
  Result<> address(const UnixSock& from, UnixSock& to);

 private:
  Result<> parse_control(const OutgoingMessage& message);

  ScmRights* rights_ = nullptr;
};
