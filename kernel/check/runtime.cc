// Checked versions of the routines that copy and fill memory, which the linker puts in their place.
#include "kernel/arch/cpu/layout.hh"
#include "kernel/check/checkers.hh"
#include "kernel/lib/string.hh"

using checker::check_access;

namespace {

// The compiler fills new variables with 0xfe. A signal frame, which is larger than most
// structures, may rightly hold that in the program's registers.
void expect_initialised(const u8* from, size_t size) {
  constexpr u32 kUnsetVariable = 0xfefe'fefe;
  constexpr size_t kLargestStructure = 256;
  u64 start = reinterpret_cast<u64>(from);
  auto search = [&]<class Word>(Word unset) {
    for (u64 at = round_up(start, sizeof unset); at + sizeof unset <= start + size;
         at += sizeof unset) {
      if (*reinterpret_cast<const Word*>(at) == unset)
        panic("uninitialised memory, at offset %lu of %zu, goes to a program", at - start, size);
    }
  };
  if (start < VMALLOC_BASE) return search(checker::kStaleWord);
  if (size <= kLargestStructure) search(kUnsetVariable);
}

}  // namespace

extern "C" {

void* __real_memcpy(void*, const void*, size_t);
void* __wrap_memcpy(void* to, const void* from, size_t size) {
  check_access(from, size, "read");
  check_access(to, size, "write");
  return __real_memcpy(to, from, size);
}

void* __real_memmove(void*, const void*, size_t);
void* __wrap_memmove(void* to, const void* from, size_t size) {
  check_access(from, size, "read");
  check_access(to, size, "write");
  return __real_memmove(to, from, size);
}

void* __real_memset(void*, int, size_t);
void* __wrap_memset(void* to, int byte, size_t size) {
  check_access(to, size, "write");
  return __real_memset(to, byte, size);
}

void __real_copy_page(void*, const void*);
void __wrap_copy_page(void* to, const void* from) {
  check_access(from, kPageSize, "read");
  check_access(to, kPageSize, "write");
  __real_copy_page(to, from);
}

bool __real_copy_user_bytes(void*, const void*, size_t);
bool __wrap_copy_user_bytes(void* to, const void* from, size_t size) {
  check_access(from, size, "read");
  check_access(to, size, "write");
  if (reinterpret_cast<u64>(from) >= DIRECT_MAP_BASE)
    expect_initialised(static_cast<const u8*>(from), size);
  checker::may_fault();
  checker::perhaps_delay();
  return __real_copy_user_bytes(to, from, size);
}
}
