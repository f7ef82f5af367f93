// What the running system call has asked the server.
//
// A lookup asks at every call, so that it sees what the host has just done. But it asks by an
// errand, after which the call starts again, and that second time it has to accept the answer. So
// the thread keeps notes until it returns to user mode.
#pragma once

#include "fs/vfs/inode.hh"
#include "kernel/sched/errand.hh"

namespace p9 {

// For so long, an answer also serves other calls that only pass through a directory, or that look
// at a file which is already open.
inline constexpr Nanoseconds kTrustedFor = 100 * kMillisecond;
inline bool is_recent(Nanoseconds asked) { return asked && monotonic_now() - asked < kTrustedFor; }

class Inquiry final : public Refcounted, public SlabAllocated<Inquiry> {
 public:
  // About an inode, and by the hash of a name in it or one of these, which no hash equals.
  static constexpr u64 kAttributes = 0, kListing = 1;
  struct Question {
    const Inode* inode;
    u64 topic;
    bool operator==(const Question&) const = default;
  };

  Inquiry() : Refcounted(Mode::kEager) {}

  // Answers "would block". find_out() returns a Result<bool>, which becomes the answer.
  static Error ask(Question question, auto find_out) {
    if (!own()) current_thread().call_notes = TRY(make_ref<Inquiry>());
    return after_errand([question, find_out = std::move(find_out)]() -> Result<> {
      bool answer = TRY(find_out());
      if (Inquiry* inquiry = own())
        inquiry->notes_[inquiry->count_++ % kMostNotes] = {question, answer};
      return {};
    });
  }

  static std::optional<bool> answer_to(Question question) {
    Inquiry* inquiry = own();
    for (size_t age = 1; inquiry && age <= std::min(inquiry->count_, kMostNotes); age++) {
      const Note& note = inquiry->notes_[(inquiry->count_ - age) % kMostNotes];
      if (note.question == question) return note.answer;
    }
    return std::nullopt;
  }
  // Whether what was asked at that time, by anybody, was asked during this call.
  static bool covers(Nanoseconds asked) { return own() && asked >= own()->began_; }

  // The call has acted on an answer that no longer holds, and has to ask again.
  static void forget() { current_thread().call_notes = nullptr; }
  static Error start_again() {
    return after_errand([] { return forget(), Result<>(); });
  }

 private:
  // Enough for two paths that each follow all the links that they may. Directories need none.
  static constexpr size_t kMostNotes = 96;
  struct Note {
    Question question;
    bool answer;
  };

  static Inquiry* own() { return static_cast<Inquiry*>(current_thread().call_notes.get()); }

  const Nanoseconds began_ = monotonic_now();
  size_t count_ = 0;
  std::array<Note, kMostNotes> notes_;
};

}  // namespace p9
