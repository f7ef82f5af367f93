// io_uring_register: all the ways of preparing a ring.
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/registration.hh"

using namespace uring;

namespace {

template <class T>
Result<T> load(u64 address) {
  return UserIn<T>(address).load();
}

bool any_set(const auto& reserved) { return std::ranges::any_of(reserved, std::identity()); }

Result<long> register_plainly(Task& task, Ring& ring, ResourceKind kind, u64 address, u32 count) {
  if (!address) return Error(EFAULT);
  return zero_or_error(create_table(task, ring, kind, {.nr = count, .data = address}));
}

Result<long> register_with_tags(Task& task, Ring& ring, ResourceKind kind, u64 address, u32 size) {
  if (size != sizeof(io_uring_rsrc_register)) return Error(EINVAL);
  auto given = TRY(load<io_uring_rsrc_register>(address));
  if (!given.nr || given.resv2 || given.flags & ~IORING_RSRC_REGISTER_SPARSE ||
      (given.flags && given.data)) {
    return Error(EINVAL);
  }
  return zero_or_error(create_table(task, ring, kind, given));
}

Result<long> update_plainly(Task& task, Ring& ring, u64 address, u32 count) {
  if (count == 0) return Error(EINVAL);
  auto [offset, reserved, data] = TRY(load<io_uring_rsrc_update>(address));
  if (reserved) return Error(EINVAL);
  return update_table(task, ring, ResourceKind::kFile,
                      {.offset = offset, .data = data, .nr = count});
}

Result<long> update_with_tags(Task& task, Ring& ring, ResourceKind kind, u64 address, u32 size) {
  if (size != sizeof(io_uring_rsrc_update2)) return Error(EINVAL);
  auto given = TRY(load<io_uring_rsrc_update2>(address));
  if (!given.nr || given.resv || given.resv2) return Error(EINVAL);
  return update_table(task, ring, kind, given);
}

Result<> set_range(Ring& ring, u64 address) {
  auto [first, count, reserved] = TRY(load<io_uring_file_index_range>(address));
  return reserved ? Error(EINVAL) : ResourceTable::Editor(ring.files).set_range(first, count);
}

Result<> set_eventfd(Task& task, Ring& ring, u64 address, bool only_for_workers) {
  if (ring.completions.has_eventfd()) return Error(EBUSY);
  return ring.completions.set_eventfd(
      TRY(EventCounter::hold_at(task.fds(), TRY(load<int>(address)))), only_for_workers);
}

Result<> probe(u64 address, u32 count) {
  struct Reply {
    u8 last_opcode, count;
    u16 reserved[7];
    std::array<io_uring_probe_op, kOpcodes> operations;
  } reply = {};
  count = std::min<u32>(count, kOpcodes);
  UserInOut<u8> place(address);
  std::span bytes(reinterpret_cast<u8*>(&reply), offsetof(Reply, operations) + count * sizeof(u64));
  TRY(place.read(bytes.data(), bytes.size()));
  if (any_set(bytes)) return Error(EINVAL);
  reply.last_opcode = kOpcodes - 1, reply.count = count;
  for (u8 opcode = 0; opcode < reply.count; opcode++)
    reply.operations[opcode] = {opcode, 0, u16(Operation::of(opcode) ? IO_URING_OP_SUPPORTED : 0),
                                0};
  return place.write(bytes.data(), bytes.size());
}

Result<> set_restrictions(Ring& ring, u64 address, u32 count) {
  if (ring.is_enabled()) return Error(EBADFD);
  if (!address || count > u32{IORING_RESTRICTION_LAST} + u32{IORING_REGISTER_LAST} + kOpcodes)
    return Error(EINVAL);
  Restrictions restrictions;
  for (u32 index = 0; index < count; index++) {
    io_uring_restriction given = TRY((UserIn<io_uring_restriction>(address) + index).load());
    if (given.opcode == IORING_RESTRICTION_REGISTER_OP &&
        given.register_op < IORING_REGISTER_LAST) {
      restrictions.registrations |= u64{1} << given.register_op;
    } else if (given.opcode == IORING_RESTRICTION_SQE_OP && given.sqe_op < kOpcodes) {
      restrictions.operations |= u64{1} << given.sqe_op;
    } else if (given.opcode == IORING_RESTRICTION_SQE_FLAGS_ALLOWED) {
      restrictions.allowed_flags = given.sqe_flags;
    } else if (given.opcode == IORING_RESTRICTION_SQE_FLAGS_REQUIRED) {
      restrictions.required_flags = given.sqe_flags;
    } else {
      return Error(EINVAL);
    }
  }
  return ring.restrict_to(restrictions);
}

// A task's own numbers for rings, which save io_uring_enter a look at the descriptors.
Result<> number_ring(Task& task, UserInOut<io_uring_rsrc_update> place, bool is_adding) {
  auto& rings = TRY(Issuer::of(task))->rings;
  io_uring_rsrc_update given = TRY(place.load());
  bool takes_any = is_adding && given.offset == ~0U;
  if (given.resv || (given.offset >= rings.size() && !takes_any)) return Error(EINVAL);
  if (!is_adding) return given.data ? Error(EINVAL) : (rings[given.offset] = nullptr, Result<>());

  Ref<File> file = TRY(TRY(task.fds().get(static_cast<int>(given.data)))->hold());
  if (!file->as<RingFile>()) return Error(EOPNOTSUPP);
  if (takes_any) given.offset = std::ranges::find(rings, nullptr, &Ref<File>::get) - rings.begin();
  if (given.offset == rings.size() || rings[given.offset]) return Error(EBUSY);
  TRY(place.store(given));
  rings[given.offset] = std::move(file);
  return {};
}

Result<long> number_rings(Task& task, u64 address, u32 count, bool is_adding) {
  if (count == 0 || count > Issuer::kMostRings) return Error(EINVAL);
  for (u32 done = 0; done < count; done++) {
    Result<> one = number_ring(task, UserInOut<io_uring_rsrc_update>(address) + done, is_adding);
    if (!one) return done ? Result<long>(done) : Error(one.error());
  }
  return count;
}

Result<> change_buffer_ring(Task& task, Ring& ring, u64 address, bool is_adding) {
  auto [start, entries, group, flags, reserved] = TRY(load<io_uring_buf_reg>(address));
  if (any_set(reserved)) return Error(EINVAL);
  if (flags) {
    return UNIMPLEMENTED(EINVAL, "io_uring_register",
                         "rings of buffers that the kernel allocates, or uses piece by piece");
  }
  if (!is_adding) return ring.buffer_groups.remove_ring(group);
  if (!start) return Error(EFAULT);
  if (start % kPageSize || !std::has_single_bit(entries) || entries > 1 << 15) return Error(EINVAL);
  TRY(Resource::of_buffer(task.space(),
                          {reinterpret_cast<void*>(start), entries * sizeof(io_uring_buf)}));
  return ring.buffer_groups.add_ring(group, start, entries);
}

Result<long> cancel_and_wait(Task& task, Ring& ring, u64 address) {
  auto given = TRY(load<io_uring_sync_cancel_reg>(address));
  // Newer headers have the opcode in the first byte of the padding.
  u8 opcode = given.pad[0];
  given.pad[0] -= opcode;
  if (any_set(given.pad)) return Error(EINVAL);
  TRY(check_cancel_flags(given.flags));
  bool has_limit = given.timeout.tv_sec != -1 || given.timeout.tv_nsec != -1;
  Nanoseconds deadline =
      has_limit ? deadline_after(TRY(load_duration(address + offsetof(decltype(given), timeout))))
                : kForever;

  auto selection = TRY(select_to_cancel(task, ring, given.flags, given.addr, given.fd, opcode));
  Result<long> count = ring.cancel(selection);
  if (count.error() == ENOENT) return count;
  TRY(ring.await_cancelled(task, selection, deadline, Interrupt::kAnySignal));
  return *count;
}

Result<long> act(Task& task, Ring& ring, u32 opcode, u64 address, u32 count) {
  using enum ResourceKind;
  // For those that take nothing, and those that take one structure.
  auto bare = [&](auto change) {
    return address || count ? Error(EINVAL) : zero_or_error(change());
  };
  auto single = [&](auto change) { return count != 1 ? Error(EINVAL) : zero_or_error(change()); };
  switch (opcode) {
    case IORING_REGISTER_FILES: return register_plainly(task, ring, kFile, address, count);
    case IORING_REGISTER_BUFFERS: return register_plainly(task, ring, kBuffer, address, count);
    case IORING_REGISTER_FILES2: return register_with_tags(task, ring, kFile, address, count);
    case IORING_REGISTER_BUFFERS2: return register_with_tags(task, ring, kBuffer, address, count);
    case IORING_REGISTER_FILES_UPDATE: return update_plainly(task, ring, address, count);
    case IORING_REGISTER_FILES_UPDATE2: return update_with_tags(task, ring, kFile, address, count);
    case IORING_REGISTER_BUFFERS_UPDATE:
      return update_with_tags(task, ring, kBuffer, address, count);
    case IORING_UNREGISTER_FILES:
      return bare([&] { return ResourceTable::Editor(ring.files).destroy(); });
    case IORING_UNREGISTER_BUFFERS:
      return bare([&] { return ResourceTable::Editor(ring.buffers).destroy(); });
    case IORING_REGISTER_FILE_ALLOC_RANGE:
      return !address || count ? Error(EINVAL) : zero_or_error(set_range(ring, address));
    case IORING_REGISTER_EVENTFD:
    case IORING_REGISTER_EVENTFD_ASYNC:
      return single(
          [&] { return set_eventfd(task, ring, address, opcode != IORING_REGISTER_EVENTFD); });
    case IORING_UNREGISTER_EVENTFD: return bare([&] { return ring.completions.clear_eventfd(); });
    case IORING_REGISTER_PROBE:
      return !address || count > 256 ? Error(EINVAL) : zero_or_error(probe(address, count));
    case IORING_REGISTER_RESTRICTIONS: return zero_or_error(set_restrictions(ring, address, count));
    case IORING_REGISTER_ENABLE_RINGS: return bare([&] { return ring.enable(task); });
    case IORING_REGISTER_RING_FDS:
    case IORING_UNREGISTER_RING_FDS:
      return number_rings(task, address, count, opcode == IORING_REGISTER_RING_FDS);
    case IORING_REGISTER_PBUF_RING:
    case IORING_UNREGISTER_PBUF_RING:
      if (!address) return Error(EINVAL);
      return single([&] {
        return change_buffer_ring(task, ring, address, opcode == IORING_REGISTER_PBUF_RING);
      });
    case IORING_REGISTER_SYNC_CANCEL:
      return !address || count != 1 ? Error(EINVAL) : cancel_and_wait(task, ring, address);
    case IORING_REGISTER_PERSONALITY:
    case IORING_UNREGISTER_PERSONALITY:
      return UNIMPLEMENTED(EINVAL, "io_uring_register", "personalities for rings");
    default: return UNIMPLEMENTED(EINVAL, "io_uring_register", "tuning a ring's workers");
  }
}

}  // namespace

SYSCALL(io_uring_register, int fd, u32 opcode, u64 address, u32 count) {
  if (opcode >= IORING_REGISTER_LAST) return Error(EINVAL);
  Ref<File> file = TRY(TRY(task.fds().get(fd))->hold());
  if (!file->as<RingFile>()) return Error(EOPNOTSUPP);
  Ring& ring = file->as<RingFile>()->ring;
  TRY(ring.check_issuer(task));
  if (!ring.allows_registration(opcode)) return Error(EACCES);
  return act(task, ring, opcode, address, count);
}
