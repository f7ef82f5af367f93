// What lwIP expects of its host, and of a C library.
#include <lwip/sys.h>

#include "kernel/net/lwip/glue.hh"
#include "kernel/random/random.hh"

extern "C" {

void* glue_allocate(size_t size) { return allocate_bytes(size); }
void glue_free(void* object) { free_object(object); }

void* glue_allocate_zeroed(size_t count, size_t size) {
  void* object = allocate_bytes(count * size);
  if (object) zero_bytes(object, count * size);
  return object;
}

u32 glue_random() { return random_word(); }
u32 sys_now() { return monotonic_now() / kMillisecond; }
void glue_panic(const char* message) { panic("lwIP: %s", message); }

// The ones' complement sum of RFC 1071, which can be taken in words of any size.
u16 glue_checksum(const void* bytes, int size) {
  const u8* next = static_cast<const u8*>(bytes);
  unsigned __int128 sum = 0;
#pragma GCC unroll 8
  for (; size >= 8; size -= 8, next += 8) sum += load_unaligned<u64>(next);
  for (int index = 0; index < size; index++) sum += u64{next[index]} << 8 * index;
  u64 folded = static_cast<u64>(sum >> 32 >> 16) + (static_cast<u64>(sum) << 16 >> 16);
  while (folded >> 16) folded = (folded >> 16) + (folded & 0xffff);
  return folded;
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
