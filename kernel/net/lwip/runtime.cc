// What lwIP expects of its host, and of a C library.
#include <lwip/sys.h>

#include "kernel/net/inet/checksum.hh"
#include "kernel/net/lwip/glue.hh"
#include "kernel/random/random.hh"

extern "C" {

u32 glue_random() { return random_word(); }
u32 sys_now() { return monotonic_now() / kMillisecond; }
void glue_panic(const char* message) { panic("lwIP: %s", message); }

u16 glue_checksum(const void* bytes, int size) {
  return internet_sum({static_cast<const u8*>(bytes), static_cast<size_t>(size)});
}

[[gnu::used]] int atoi(const char* text) {
  std::string_view digits = text;
  return take_decimal(digits).value_or(0);
}

[[gnu::used]] int strncmp(const char* left, const char* right, size_t size) {
  for (; size && *left && *left == *right; size--) left++, right++;
  return size ? static_cast<u8>(*left) - static_cast<u8>(*right) : 0;
}
}
