/* Reading, writing, appending and truncating. */
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "bench/calls/calls.h"

enum { APPENDS = 64, VECTORS = 8 };

void open_new_file(struct worker* self) { self->fds[0] = create_file(self->name, 0); }

static void call_pwrite(struct worker* self) {
  MUST_MOVE(pwrite(self->fds[0], self->state, self->size, 0), self->size);
}

void own_file(struct worker* self) {
  own_memory(self);
  open_new_file(self);
  call_pwrite(self);
}

static void call_pread(struct worker* self) {
  MUST_MOVE(pread(self->fds[0], self->state, self->size, 0), self->size);
}

static void call_read(struct worker* self) {
  MUST_MOVE(read(self->fds[0], self->state, self->size), self->size);
}

static void call_write(struct worker* self) {
  MUST_MOVE(write(self->fds[0], self->state, self->size), self->size);
}

static void seek_and_read(struct worker* self) {
  MUST(lseek(self->fds[0], 0, SEEK_SET));
  call_read(self);
}

static void call_pwritev(struct worker* self) {
  struct iovec vectors[VECTORS];
  for (int i = 0; i < VECTORS; i++) vectors[i] = (struct iovec){self->state, self->size};
  MUST_MOVE(pwritev(self->fds[0], vectors, VECTORS, 0), VECTORS * self->size);
}

static void open_log(struct worker* self) {
  own_memory(self);
  self->fds[0] = create_file(self->name, O_APPEND);
}

static void append(struct worker* self) {
  for (int i = 0; i < APPENDS; i++) call_write(self);
  MUST(ftruncate(self->fds[0], 0));
}

static void write_new_file(struct worker* self) {
  open_new_file(self);
  call_write(self);
  MUST(close(self->fds[0]));
  MUST(unlink(self->name));
}

static void call_ftruncate(struct worker* self) {
  MUST(ftruncate(self->fds[0], self->size));
  MUST(ftruncate(self->fds[0], 0));
}

static void open_two_files(struct worker* self) {
  own_file(self);
  self->fds[1] = create_file(self->other_name, 0);
}

static void call_sendfile(struct worker* self) {
  MUST(lseek(self->fds[1], 0, SEEK_SET));
  MUST_MOVE(sendfile(self->fds[1], self->fds[0], &(off_t){0}, self->size), self->size);
}

static void open_zeros(struct worker* self) {
  own_memory(self);
  self->fds[0] = MUST(open("/dev/zero", O_RDWR));
}

const struct mode data_modes[] = {
    {"pread", "pread, N bytes", .size = 1, .prepare = own_file, .operate = call_pread},
    {"pwrite", "pwrite, N bytes", .size = 1, .prepare = own_file, .operate = call_pwrite},
    {"read", "lseek + read, N bytes", .size = 512, .prepare = own_file, .operate = seek_and_read},
    {"pwritev", "pwritev, 8 times N bytes", .size = 64, .prepare = own_file,
     .operate = call_pwritev},
    {"append", "append N bytes 64 times, and truncate", .size = 100, .prepare = open_log,
     .operate = append},
    {"write-new", "create + write N bytes + close + unlink", .size = 100, .prepare = own_memory,
     .operate = write_new_file},
    {"truncate", "ftruncate to N bytes and back to none", .size = PAGE_BYTES,
     .prepare = open_new_file, .operate = call_ftruncate},
    {"sendfile", "lseek + sendfile, N bytes between files", .size = PAGE_BYTES,
     .prepare = open_two_files, .operate = call_sendfile},
    {"read-zero", "read, N bytes of /dev/zero", .size = 1, .prepare = open_zeros,
     .operate = call_read},
    {"write-zero", "write, N bytes to /dev/zero", .size = 1, .prepare = open_zeros,
     .operate = call_write},
    {0},
};
