/* Steps that several benchmarks take. Each exits if it fails. */
#ifndef USER_BENCH_STEPS_H
#define USER_BENCH_STEPS_H

#include <abel.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "bench/harness.h"

static inline int create_file(const char* name, int flags) {
  return MUST(open(name, O_RDWR | O_CREAT | O_EXCL | flags, 0600));
}

static inline void create_own_file(struct worker* self) { MUST(close(create_file(self->name, 0))); }

static inline void create_and_unlink(struct worker* self) {
  create_own_file(self);
  MUST(unlink(self->name));
}

static inline void open_and_close(const char* name, int flags) {
  int fd = MUST(open(name, O_RDONLY | flags));
  MUST(close(fd));
}

static inline void link_and_unlink(const char* name, const char* new_name) {
  MUST(link(name, new_name));
  MUST(unlink(new_name));
}

/* Maps private, zeroed memory: at `address`, or anywhere if that is null. */
static inline char* map_memory(void* address, size_t size, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
  char* memory = mmap(address, size, protection, flags, -1, 0);
  if (memory == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return memory;
}

static inline void touch(char* byte) { *(volatile char*)byte = 1; }

static inline void touch_pages(char* memory, long size) {
  for (long offset = 0; offset < size; offset += PAGE_BYTES) touch(memory + offset);
}

static inline void map_touch_and_unmap(struct worker* self) {
  (void)self;
  char* page = map_memory(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE);
  touch(page);
  MUST(munmap(page, PAGE_BYTES));
}

#endif
