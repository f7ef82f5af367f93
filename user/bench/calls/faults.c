/* Page faults, with the calls that make them happen again. */
#include "bench/calls/calls.h"

enum { SPARSE_STRIDE = 64 * 1024 * 1024 };

void own_memory(struct worker* self) {
  self->state = map_memory(NULL, self->size, READ_WRITE);
  touch_pages(self->state, self->size);
}

static void read_pages(const char* memory, long size) {
  for (long offset = 0; offset < size; offset += PAGE_BYTES)
    (void)*(volatile const char*)(memory + offset);
}

static void write_anonymous(struct worker* self) {
  own_memory(self);
  MUST(munmap(self->state, self->size));
}

static void read_anonymous(struct worker* self) {
  char* memory = map_memory(NULL, self->size, READ_WRITE);
  read_pages(memory, self->size);
  MUST(munmap(memory, self->size));
}

static void write_sparsely(struct worker* self) {
  char* memory = map_memory(NULL, self->size, READ_WRITE);
  for (long offset = 0; offset < self->size; offset += SPARSE_STRIDE) touch(memory + offset);
  MUST(munmap(memory, self->size));
}

static void write_again(struct worker* self) {
  MUST(madvise(self->state, self->size, MADV_DONTNEED));
  touch_pages(self->state, self->size);
}

static char* map_pages(struct worker* self, int protection, int flags) {
  char* memory = mmap(NULL, self->size, protection, flags, self->fds[0], 0);
  if (memory == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return memory;
}

static void read_file(struct worker* self) {
  char* memory = map_pages(self, PROT_READ, MAP_PRIVATE);
  read_pages(memory, self->size);
  MUST(munmap(memory, self->size));
}

static void write_pages(struct worker* self, int flags) {
  char* memory = map_pages(self, READ_WRITE, flags);
  touch_pages(memory, self->size);
  MUST(munmap(memory, self->size));
}

static void write_file(struct worker* self) { write_pages(self, MAP_SHARED); }

static void copy_file(struct worker* self) { write_pages(self, MAP_PRIVATE); }

static void write_shared(struct worker* self) { write_pages(self, MAP_SHARED | MAP_ANONYMOUS); }

static void populate(struct worker* self) {
  MUST(munmap(map_pages(self, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE), self->size));
}

static void copy_in_child(struct worker* self) {
  pid_t child = MUST(fork());
  if (child == 0) {
    touch_pages(self->state, self->size);
    _exit(EXIT_SUCCESS);
  }
  wait_for(child);
}

static void write_after_fork(struct worker* self) {
  fork_and_wait(self);
  touch_pages(self->state, self->size);
}

const struct mode fault_modes[] = {
    {"fault", "map, write and unmap N bytes", .size = PAGE_BYTES, .operate = write_anonymous},
    {"fault-threaded", "the same, in a process with two threads", .size = PAGE_BYTES,
     .prepare = become_threaded, .operate = write_anonymous},
    {"fault-read", "map, read and unmap N bytes", .size = PAGE_BYTES, .operate = read_anonymous},
    {"fault-sparse", "map N bytes, write one in every 64 MiB, and unmap", .size = SPARSE_STRIDE,
     .operate = write_sparsely},
    {"fault-again", "discard N bytes and write them", .size = PAGE_BYTES, .prepare = own_memory,
     .operate = write_again},
    {"fault-shared", "map, write and unmap N bytes of shared memory", .size = PAGE_BYTES,
     .operate = write_shared},
    {"populate", "map N bytes with MAP_POPULATE, and unmap", .size = PAGE_BYTES,
     .operate = populate},
    {"file-read", "map, read and unmap a file of N bytes", .size = PAGE_BYTES, .prepare = own_file,
     .operate = read_file},
    {"file-write", "map, write and unmap it, shared", .size = PAGE_BYTES, .prepare = own_file,
     .operate = write_file},
    {"file-copy", "map, write and unmap it, private", .size = PAGE_BYTES, .prepare = own_file,
     .operate = copy_file},
    {"cow-child", "fork, and the child writes N bytes", .size = PAGE_BYTES, .prepare = own_memory,
     .operate = copy_in_child},
    {"cow-parent", "fork, and the parent writes N bytes once the child has gone",
     .size = PAGE_BYTES, .prepare = own_memory, .operate = write_after_fork},
    {0},
};
