// Buffers that a program provides in advance, from which a read takes one when it has data. A group
// is either a list, filled by requests, or a ring in the program's own memory.
#pragma once

#include "kernel/sched/mutex.hh"
#include "kernel/uring/request.hh"

namespace uring {

class BufferGroups : Pinned {
 public:
  ~BufferGroups();

  // All of these are safe points.

  // `count` buffers that follow each other, in memory and in their IDs.
  Result<> provide(u16 id, u64 address, u32 size, u16 first_id, u32 count);
  // Returns how many it has removed.
  Result<long> remove(u16 id, u32 count);
  Result<> add_ring(u16 id, u64 address, u32 entries);
  Result<> remove_ring(u16 id);
  void clear();

  // Calls attempt(), with a buffer for the request if it asks for one and has none yet. The request
  // keeps the buffer if bytes have moved into it. `most` limits its size, unless it is zero.
  Result<long> with_buffer(Request& request, size_t most, auto attempt) {
    if (!(request.entry.flags & IOSQE_BUFFER_SELECT) ||
        request.completion_flags & IORING_CQE_F_BUFFER) {
      return attempt();
    }
    std::optional<Holding<Mutex>> locked(lock_);
    Offer offer = TRY(lend(request, most));
    if (request.may_wait()) {
      take(offer, request);
      locked.reset();
      return attempt();
    }
    Result<long> result = attempt();
    if (request.moved || *result > 0) take(offer, request);
    return result;
  }

 private:
  struct Run : SlabAllocated<Run> {
    u64 address;
    u32 size, count;
    u16 id;
    ListLink<Run> link;
  };
  struct Group : SlabAllocated<Group> {
    u16 id;
    List<Run, &Run::link> runs;
    u64 ring = 0;  // its address
    u16 head = 0, mask = 0;
    TreeLink<Group> link;

    u32 drop(u32 count);
  };
  static bool precedes(const Group& one, const Group& other) { return one.id < other.id; }

  struct Offer {
    Group* group = nullptr;
    u16 id = 0;
  };
  Result<Offer> lend(Request& request, size_t most);
  static void take(Offer offer, Request& request);

  Group* find(u16 id) const;
  Result<Group*> find_or_add(u16 id);
  void erase(Group& group);

  Mutex lock_;
  Tree<Group, &Group::link, precedes> groups_;
};

}  // namespace uring
