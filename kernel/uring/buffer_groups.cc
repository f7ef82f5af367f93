#include "kernel/uring/buffer_groups.hh"

#include "kernel/sched/pacer.hh"

namespace uring {

// Only a request that raced with clear() can have left anything.
BufferGroups::~BufferGroups() {
  while (Group* group = groups_.front()) {
    while (Run* run = group->runs.pop_front()) delete run;
    groups_.remove(group);
    delete group;
  }
}

BufferGroups::Group* BufferGroups::find(u16 id) const {
  Group* group = groups_.last_that([id](const Group& each) { return each.id <= id; });
  return group && group->id == id ? group : nullptr;
}

Result<BufferGroups::Group*> BufferGroups::find_or_add(u16 id) {
  if (Group* group = find(id)) return group;
  Group* group = TRY(or_no_memory(new Group));
  group->id = id;
  groups_.insert(group);
  return group;
}

void BufferGroups::erase(Group& group) {
  while (group.drop(UINT32_MAX)) continue;
  groups_.remove(&group);
  delete &group;
}

// Returns how many there were to drop.
u32 BufferGroups::Group::drop(u32 count) {
  u32 left = count;
  for (Pacer pacer(256); left > 0 && !runs.empty(); pacer.step()) {
    Run& run = *runs.front();
    u32 some = std::min(left, run.count);
    run.address += u64{some} * run.size, run.id += some, run.count -= some, left -= some;
    if (run.count == 0) delete runs.pop_front();
  }
  return count - left;
}

Result<> BufferGroups::provide(u16 id, u64 address, u32 size, u16 first_id, u32 count) {
  Holding locked(lock_);
  Group* group = TRY(find_or_add(id));
  if (group->ring) return Error(EINVAL);
  group->runs.push_back(TRY(or_no_memory(new Run{{}, address, size, count, first_id})));
  return {};
}

Result<long> BufferGroups::remove(u16 id, u32 count) {
  Holding locked(lock_);
  Group* group = find(id);
  if (!group || group->ring) return Error(group ? EINVAL : ENOENT);
  return group->drop(count);
}

Result<> BufferGroups::add_ring(u16 id, u64 address, u32 entries) {
  Holding locked(lock_);
  Group* group = TRY(find_or_add(id));
  if (group->ring || !group->runs.empty()) return Error(EEXIST);
  group->ring = address, group->mask = entries - 1;
  return {};
}

Result<> BufferGroups::remove_ring(u16 id) {
  Holding locked(lock_);
  Group* group = find(id);
  if (!group || !group->ring) return Error(group ? EINVAL : ENOENT);
  erase(*group);
  return {};
}

void BufferGroups::clear() {
  Holding locked(lock_);
  for (Pacer pacer(64); Group* group = groups_.front(); pacer.step()) erase(*group);
}

Result<BufferGroups::Offer> BufferGroups::lend(Request& request, size_t most) {
  Group* group = find(request.entry.buf_group);
  if (!group) return Error(ENOBUFS);
  io_uring_buf next;
  if (group->ring) {
    // The tail lies in the first entry's last field.
    UserIn<io_uring_buf> entries(group->ring);
    if (TRY(entries.load()).resv == group->head) return Error(ENOBUFS);
    std::atomic_thread_fence(acquire);  // pairs with the program's store of the tail
    next = TRY((entries + (group->head & group->mask)).load());
  } else if (const Run* run = group->runs.front()) {
    next = {run->address, run->size, run->id, 0};
  } else {
    return Error(ENOBUFS);
  }
  request.buffer = TRY(IoBuffer::of_user(next.addr, next.len));
  if (most) request.buffer.limit(most);
  return Offer{group, next.bid};
}

void BufferGroups::take(Offer offer, Request& request) {
  offer.group->ring ? offer.group->head++ : offer.group->drop(1);
  request.completion_flags |= IORING_CQE_F_BUFFER | offer.id << IORING_CQE_BUFFER_SHIFT;
}

}  // namespace uring
