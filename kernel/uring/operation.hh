// What one opcode does. Each is declared once, and a probe lists exactly those that are:
//
//   const Operation shutdown(IORING_OP_SHUTDOWN,
//                            {.traits = kNeedsFile, .fields = kLength, .perform = shut_down});
#pragma once

#include "kernel/task/task.hh"
#include "kernel/time/units.hh"
#include "kernel/uring/abi.hh"

namespace uring {

class Request;

// Errors of the kernel's own, with which an operation says that it is not over.
inline constexpr int kNotReady = 530;        // try again when the file has the request's `events`
inline constexpr int kParked = 531;          // try again when something wakes the request
inline constexpr int kHasMore = 532;         // try again soon
inline constexpr int kWaitsForDisk = 533;    // try again in a thread that may wait
inline constexpr int kWaitsForOthers = 534;  // the same, and the wait may never end

enum Trait : u8 {
  kNeedsFile = 1,
  kSelectsBuffers = 2,
  kSuitsPolledRings = 4,
  kTakesDescriptor = 8,  // in `fd`, which cannot be a registered file
};

// The parts of an entry that mean something to only some operations.
enum Field : u8 {
  kPriority = 1,
  kOffset = 2,
  kAddress = 4,
  kLength = 8,
  kFlags = 16,
  kBufferIndex = 32,
  kFileIndex = 64,
  kAnyFields = 127,
};

struct Behaviour {
  u8 traits = 0;
  u8 fields = 0;  // the others must be zero
  // At submission: checks the entry, and copies what the program may change from then on.
  Result<> (*prepare)(Task&, Request&) = nullptr;
  // One attempt, in a thread of the submitter's process. It waits for nothing slow unless the
  // request may_wait(). If it fails, what it has done so far is noted in the request.
  Result<long> (*perform)(Task&, Request&) = nullptr;
};

class Operation : public Behaviour, Pinned {
 public:
  Operation(u8 opcode, const Behaviour& behaviour) : Behaviour(behaviour) { all_[opcode] = this; }
  // Null if there is none.
  static const Operation* of(u8 opcode) { return opcode < kOpcodes ? all_[opcode] : nullptr; }

  bool allows_fields_of(const io_uring_sqe& entry) const {
    if (fields == kAnyFields) return true;
    u8 given = (entry.ioprio ? kPriority : 0) | (entry.off ? kOffset : 0) |
               (entry.addr ? kAddress : 0) | (entry.len ? kLength : 0) |
               (entry.rw_flags ? kFlags : 0) | (entry.buf_index ? kBufferIndex : 0) |
               (entry.file_index ? kFileIndex : 0);
    return !(given & ~fields);
  }

 private:
  alignas(kCacheLine) static inline std::array<const Operation*, kOpcodes> all_;
};

// Unlike other calls' times, these may have a second or more in their nanoseconds.
inline Result<Nanoseconds> load_duration(u64 address) {
  auto [seconds, nanoseconds] = TRY(UserIn<timespec>(address).load());
  if (nanoseconds < 0) return Error(EINVAL);
  return later_by(TRY(to_nanoseconds(timespec{seconds, 0})), nanoseconds);
}

}  // namespace uring
