// What the compiler and the standard headers expect of a C++ runtime. The routines that copy and
// fill memory are in string.S.
#include "kernel/lib/panic.hh"
#include "kernel/lib/string.hh"

[[gnu::used]] constinit StringTuning string_tuning;

void panic(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  panic_hooks.call(format, arguments);
  va_end(arguments);
  __builtin_trap();
}

extern "C" {

[[gnu::used]] int memcmp(const void* left, const void* right, size_t size) {
  const u8* a = static_cast<const u8*>(left);
  const u8* b = static_cast<const u8*>(right);
  size_t at = 0;
  while (at + 8 <= size && load_unaligned<u64>(a + at) == load_unaligned<u64>(b + at)) at += 8;
  for (; at < size; at++) {
    if (a[at] != b[at]) return a[at] - b[at];
  }
  return 0;
}

[[gnu::used]] void* memchr(const void* bytes, int wanted, size_t size) {
  for (const u8& byte : std::span(static_cast<const u8*>(bytes), size)) {
    if (byte == static_cast<u8>(wanted)) return const_cast<u8*>(&byte);
  }
  return nullptr;
}

[[gnu::used]] size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

[[gnu::used]] void __cxa_pure_virtual() { panic("call of a pure virtual function"); }

// The kernel never exits, so it never destroys its globals.
[[gnu::used]] int atexit(void (*)()) { return 0; }

[[gnu::used]] void abort() { panic("the standard library gave up"); }
}

void std::__throw_out_of_range_fmt(const char* format, ...) { panic("%s", format); }

// Every virtual destructor names these, but each class that is deleted has its own.
void operator delete(void*) noexcept { panic("deleted an object that has no allocator"); }
void operator delete(void* object, size_t) noexcept { operator delete(object); }
void operator delete(void* object, size_t, std::align_val_t) noexcept { operator delete(object); }
