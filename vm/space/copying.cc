// Reading and writing an address space without its page tables, as from another process.
#include "kernel/lib/string.hh"
#include "vm/space/locked_range.hh"

// Calls copy(u8* bytes, size_t done, size_t size) for each page's part.
Result<> AddressSpace::access_bytes(u64 address, size_t size, Access access, auto copy) {
  if (size > USER_LIMIT || address > USER_LIMIT - size) return Error(EFAULT);
  Ref<AddressSpace> pinned = TRY(pin());
  Pacer pacer(128);
  for (size_t done = 0; done < size; pacer.step()) {
    u64 page = (address + done) >> kPageShift, offset = (address + done) % kPageSize;
    LockedRange locked(*this, {page, page + 1});
    PageState state = locked.get(page);
    if (!state.allows(access)) return Error(EFAULT);
    if (!state.frame() && watcher_of(state)) return Error(EFAULT);  // it might never be supplied
    Page* found = TRY(locked.resolve(page, state, access == Access::kWrite, Use::kProgram)).page;

    size_t part = std::min(size - done, kPageSize - offset);
    copy(found->data() + offset, done, part);
    done += part;
  }
  return {};
}

Result<> AddressSpace::read(u64 address, std::span<u8> to) {
  return access_bytes(address, to.size(), Access::kRead, [&](u8* bytes, size_t done, size_t size) {
    copy_bytes(&to[done], bytes, size);
  });
}

Result<> AddressSpace::write(u64 address, std::span<const u8> from) {
  return access_bytes(
      address, from.size(), Access::kWrite,
      [&](u8* bytes, size_t done, size_t size) { copy_bytes(bytes, &from[done], size); });
}
