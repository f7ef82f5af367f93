// What the compiler makes instrumented code call. Only the sanitized build has this file.
#include "kernel/lib/check.hh"

using checker::check_access;

struct SourceLocation {
  const char* file;
  u32 line;
};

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
}

namespace std {
void __glibcxx_assert_fail(const char*, int, const char*, const char* condition) noexcept {
  panic("undefined behaviour: the standard library needs %s", condition);
}
}  // namespace std
