/* Making and removing great numbers of things, and doing one small job among them. */
#include <sys/stat.h>

#include "bench/calls/calls.h"
#include "bench/crowds.h"

static void many_names(struct worker* self) {
  add_files(self->size);
  list_files(self->size);
  remove_files(self->size);
}

static void many_mappings(struct worker* self) {
  add_mappings(self->size);
  remove_mappings(self->size);
}

static void many_descriptors(struct worker* self) {
  add_descriptors(self->size);
  remove_descriptors(self->size);
}

static void many_processes(struct worker* self) {
  add_processes(self->size);
  remove_processes(self->size);
}

static void many_file_pages(struct worker* self) {
  open_new_file(self);
  char byte = 'x';
  for (off_t page = 0; page < self->size; page++) {
    MUST_MOVE(pwrite(self->fds[0], &byte, 1, page * PAGE_BYTES), 1);
  }
  for (off_t page = 0; page < self->size; page++) {
    MUST_MOVE(pread(self->fds[0], &byte, 1, page * PAGE_BYTES), 1);
  }
  MUST(ftruncate(self->fds[0], 0));
  MUST(close(self->fds[0]));
  MUST(unlink(self->name));
}

/* Every other mapping goes, which leaves holes too small for the next. */
static void fragment_space(struct worker* self) {
  char* memory = map_memory(NULL, 2 * self->size * PAGE_BYTES, PROT_READ);
  for (long i = 0; i < self->size; i++) MUST(munmap(memory + (2 * i + 1) * PAGE_BYTES, PAGE_BYTES));
}

/* Unmapping the older first defeats a cursor that only steps back. */
static void map_two(struct worker* self) {
  (void)self;
  enum { SIZE = 2 * PAGE_BYTES };
  char* older = map_memory(NULL, SIZE, READ_WRITE);
  char* newer = map_memory(NULL, SIZE, READ_WRITE);
  touch(older);
  touch(newer);
  MUST(munmap(older, SIZE));
  MUST(munmap(newer, SIZE));
}

static void gather_descriptors(struct worker* self) {
  open_new_file(self);
  add_descriptors(self->size);
}

static void gather_threads(struct worker* self) {
  handle_user_signal(self);
  add_threads(self->size);
}

static void gather_processes(struct worker* self) { add_processes(self->size); }

const struct mode growth_modes[] = {
    {"many-names", "create, list and unlink N files", .size = 100, .operate = many_names},
    {"many-mappings", "map and touch N pages apart, and unmap them", .size = 100,
     .operate = many_mappings},
    {"many-descriptors", "open N descriptors, and close them", .size = 100,
     .operate = many_descriptors},
    {"many-processes", "fork N children, and then kill and wait for them", .size = 100,
     .operate = many_processes},
    {"many-file-pages", "write and read N pages of a file, and truncate it", .size = 100,
     .operate = many_file_pages},
    {"mmap-among", "map, touch and unmap twice, among N mappings", .size = 100,
     .prepare = fragment_space, .operate = map_two},
    {"dup-among", "dup + close, among N descriptors", .size = 100, .prepare = gather_descriptors,
     .operate = duplicate_and_close},
    {"thread-among", "pthread_create + pthread_join, among N threads", .size = 100,
     .prepare = gather_threads, .operate = start_and_join_thread},
    {"kill-among", "kill + a handler, among N threads", .size = 100, .prepare = gather_threads,
     .operate = signal_own_process},
    {"futex-among", "FUTEX_WAKE, among N threads that wait elsewhere", .size = 100,
     .prepare = gather_threads, .operate = wake_nobody},
    {"fork-among", "fork + exit + wait, among N children", .size = 100, .prepare = gather_processes,
     .operate = fork_and_wait},
    {0},
};
