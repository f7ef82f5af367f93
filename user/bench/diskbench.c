/* What do files cost when they must reach a disk? Run it in a directory on one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/steps.h"

enum {
  SMALL_BYTES = 1024,
  SMALL_FILES = 500,
  PIECE_BYTES = 256 << 10,
  LARGE_PIECES = 32,
  OVERWRITTEN_PAGES = PIECE_BYTES / PAGE_BYTES,
};

static char piece[PIECE_BYTES];

static void fill_piece(int cores) {
  (void)cores;
  memset(piece, 'x', sizeof piece);
}

static void start_counting(struct worker* self) {
  self->state = calloc(1, sizeof(long));
  if (!self->state) err(EXIT_FAILURE, "cannot allocate a count");
}

static long count_operation(struct worker* self) { return (*(long*)self->state)++; }

static void make_directory(struct worker* self) {
  start_counting(self);
  MUST(mkdir(self->name, 0700));
}

static void replace_small_file(struct worker* self) {
  const long count = count_operation(self);
  char path[2 * WORKER_NAME_SIZE];
  MUST(snprintf(path, sizeof path, "%s/%ld", self->name, count % SMALL_FILES));
  if (count >= SMALL_FILES) MUST(unlink(path));
  const int fd = create_file(path, 0);
  MUST_MOVE(write(fd, piece, SMALL_BYTES), SMALL_BYTES);
  if ((count + 1) % SMALL_FILES == 0) MUST(syncfs(fd));
  MUST(close(fd));
}

static void save_small_file(struct worker* self) {
  const int fd = create_file(self->other_name, 0);
  MUST_MOVE(write(fd, piece, SMALL_BYTES), SMALL_BYTES);
  MUST(fsync(fd));
  MUST(close(fd));
  MUST(rename(self->other_name, self->name));
}

static void open_own_file(struct worker* self) {
  start_counting(self);
  self->fds[0] = create_file(self->name, 0);
  MUST_MOVE(write(self->fds[0], piece, PIECE_BYTES), PIECE_BYTES);
}

static void extend_large_file(struct worker* self) {
  const long index = count_operation(self) % LARGE_PIECES;
  if (index == 0) MUST(ftruncate(self->fds[0], 0));
  MUST_MOVE(pwrite(self->fds[0], piece, PIECE_BYTES, index * PIECE_BYTES), PIECE_BYTES);
  if (index == LARGE_PIECES - 1) MUST(fsync(self->fds[0]));
}

static void overwrite_page(struct worker* self) {
  const long index = count_operation(self) % OVERWRITTEN_PAGES;
  MUST_MOVE(pwrite(self->fds[0], piece, PAGE_BYTES, index * PAGE_BYTES), PAGE_BYTES);
  MUST(fdatasync(self->fds[0]));
}

#define DISK_MODE(name, description, preparation, operation) \
  {name,                                                     \
   description,                                              \
   .set_up = fill_piece,                                     \
   .prepare = (preparation),                                 \
   .operate = (operation),                                   \
   .drain = sync}

static const struct mode modes[] = {
    DISK_MODE("small", "replace one of 500 files of 1 KiB, with a syncfs after each round",
              make_directory, replace_small_file),
    DISK_MODE("large", "add 256 KiB to a file, which is synced and emptied at 8 MiB", open_own_file,
              extend_large_file),
    DISK_MODE("save", "write 1 KiB to a new file, fsync it, and rename it over the last", NULL,
              save_small_file),
    DISK_MODE("overwrite", "overwrite a page, and fdatasync", open_own_file, overwrite_page),
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "diskbench",
      "Each thread writes files of its own, and all that it writes reaches the disk.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
