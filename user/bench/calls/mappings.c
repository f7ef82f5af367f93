/* Mapping, protecting, moving and unmapping. */
#include <sys/syscall.h>

#include "bench/calls/calls.h"

static void reserve(struct worker* self) { self->state = map_memory(NULL, self->size, PROT_NONE); }

static void reserve_and_release(struct worker* self) {
  reserve(self);
  MUST(munmap(self->state, self->size));
}

static void map_over(struct worker* self) {
  touch(map_memory(self->state, self->size, READ_WRITE));
}

static void protect(struct worker* self) {
  MUST(mprotect(self->state, self->size, PROT_READ));
  MUST(mprotect(self->state, self->size, READ_WRITE));
}

static void protect_and_write(struct worker* self) {
  protect(self);
  touch_pages(self->state, self->size);
}

static void protect_reservation(struct worker* self) {
  MUST(mprotect(self->state, self->size, PROT_READ));
  MUST(mprotect(self->state, self->size, PROT_NONE));
}

static void commit_one_page(struct worker* self) {
  char* page = (char*)self->state + (self->size / 2 & -PAGE_BYTES);
  MUST(mprotect(page, PAGE_BYTES, READ_WRITE));
  touch(page);
  map_memory(page, PAGE_BYTES, PROT_NONE);
}

static void remap(char* from, long size, long new_size, char* to) {
  int flags = to == from ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED;
  if (mremap(from, size, new_size, flags, to) != to) err(EXIT_FAILURE, "mremap");
}

static void make_room_to_move(struct worker* self) {
  self->state = map_memory(NULL, 2 * self->size, READ_WRITE);
  touch_pages(self->state, self->size);
}

static void move_there_and_back(struct worker* self) {
  char* memory = self->state;
  remap(memory, self->size, self->size, memory + self->size);
  remap(memory + self->size, self->size, self->size, memory);
}

static void shrink_and_grow(struct worker* self) {
  remap(self->state, 2 * self->size, self->size, self->state);
  remap(self->state, self->size, 2 * self->size, self->state);
}

static void find_break(struct worker* self) {
  self->state = (char*)sbrk(0) + PAGE_BYTES;
  syscall(SYS_brk, self->state);
}

static void set_break(char* address) {
  if (syscall(SYS_brk, address) != (long)address) errx(EXIT_FAILURE, "brk failed");
}

static void grow_heap(struct worker* self) {
  char* start = self->state;
  set_break(start + self->size);
  touch_pages(start, self->size);
  set_break(start);
}

const struct mode mapping_modes[] = {
    {"mmap", "mmap + touch + munmap, 1 page", .operate = map_touch_and_unmap},
    {"reserve", "mmap + munmap, N bytes untouched", .size = PAGE_BYTES,
     .operate = reserve_and_release},
    {"map-over", "mmap over N bytes, and touch the first", .size = PAGE_BYTES, .prepare = reserve,
     .operate = map_over},
    {"protect", "mprotect N touched bytes, there and back", .size = PAGE_BYTES,
     .prepare = own_memory, .operate = protect},
    {"protect-write", "the same, and write them", .size = PAGE_BYTES, .prepare = own_memory,
     .operate = protect_and_write},
    {"protect-empty", "mprotect N untouched bytes, there and back", .size = PAGE_BYTES,
     .prepare = reserve, .operate = protect_reservation},
    {"commit", "mprotect, touch and map over one page of N bytes", .size = PAGE_BYTES,
     .prepare = reserve, .operate = commit_one_page},
    {"mremap-move", "move N touched bytes, there and back", .size = PAGE_BYTES,
     .prepare = make_room_to_move, .operate = move_there_and_back},
    {"mremap-grow", "shrink a mapping to N bytes, and double it", .size = PAGE_BYTES,
     .prepare = make_room_to_move, .operate = shrink_and_grow},
    {"brk", "grow the heap by N bytes, write them and shrink it", .size = PAGE_BYTES,
     .prepare = find_break, .operate = grow_heap},
    {0},
};
