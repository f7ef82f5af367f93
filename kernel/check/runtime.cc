// What instrumented code calls, and checked versions of the routines of kernel/arch/mmu/copy.S,
// which the linker puts in their place.
#include "kernel/arch/cpu/layout.hh"
#include "kernel/check/checkers.hh"
#include "kernel/lib/string.hh"

using checker::check_access;

namespace {

struct SourceLocation {
  const char* file;
  u32 line;
};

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

#define BAD_ACCESS(name, verb, size)                                                        \
  void __asan_report_##name##_noabort(const void* address, [[maybe_unused]] size_t given) { \
    check_access(address, size, verb);                                                      \
  }
#define BAD_ACCESSES(suffix, size) \
  BAD_ACCESS(load##suffix, "read", size) BAD_ACCESS(store##suffix, "write", size)

#define UNDEFINED(name, text)                                           \
  void __ubsan_handle_##name(const SourceLocation& place) {             \
    panic("%s:%u: undefined behaviour: " text, place.file, place.line); \
  }

extern "C" {

BAD_ACCESSES(1, 1)
BAD_ACCESSES(2, 2)
BAD_ACCESSES(4, 4)
BAD_ACCESSES(8, 8)
BAD_ACCESSES(16, 16)
BAD_ACCESSES(_n, given)
void __asan_handle_no_return() {}
void __asan_before_dynamic_init() {}
void __asan_after_dynamic_init() {}

UNDEFINED(add_overflow_abort, "signed addition overflows")
UNDEFINED(sub_overflow_abort, "signed subtraction overflows")
UNDEFINED(mul_overflow_abort, "signed multiplication overflows")
UNDEFINED(negate_overflow_abort, "negation overflows")
UNDEFINED(divrem_overflow_abort, "division by zero, or one that overflows")
UNDEFINED(shift_out_of_bounds_abort, "shift out of range")
UNDEFINED(out_of_bounds_abort, "index out of bounds")
UNDEFINED(load_invalid_value_abort, "invalid bool or enumeration")
UNDEFINED(invalid_builtin_abort, "counting the zeros of zero")
UNDEFINED(builtin_unreachable, "unreachable code")
UNDEFINED(missing_return, "no value returned")

u64 __stack_chk_guard = 0x5afe'57ac'0000'0aff;
void __stack_chk_fail() { panic("write out of bounds, on the stack"); }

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

namespace std {
void __glibcxx_assert_fail(const char*, int, const char*, const char* condition) noexcept {
  panic("undefined behaviour: the standard library needs %s", condition);
}
}  // namespace std
