#include "vm/space/forced_access.hh"

#include "kernel/lib/string.hh"
#include "vm/space/locked_range.hh"

[[gnu::flatten]] Result<> copy_by_force(AddressSpace& space, Access access, u64 address,
                                        std::span<u8> bytes) {
  bool write = access == Access::kWrite;
  while (!bytes.empty()) {
    if (address >= USER_LIMIT) return Error(EFAULT);
    u64 page = address >> kPageShift, offset = address % kPageSize;
    LockedRange locked(space, {page, page + 1});
    PageState state = locked.get(page);
    if (!state.mapped() || (write && state.shared() && !state.permits(access)))
      return Error(EFAULT);
    if (!state.frame() && space.watcher_of(state)) return Error(EFAULT);
    // A page that is this space's alone needs no copy, whatever its protection.
    bool is_own = state.frame() && state.is_exclusive();
    u8* there =
        TRY(locked.resolve(page, state, write && !is_own, Use::kProgram)).page->data() + offset;

    size_t size = std::min(bytes.size(), kPageSize - offset);
    write ? copy_bytes(there, bytes.data(), size) : copy_bytes(bytes.data(), there, size);
    address += size, bytes = bytes.subspan(size);
  }
  return {};
}
