/* Does commuting work on one shared object scale? */
#include <stdio.h>

#include "bench/steps.h"

#define SHARED_PATH "one/two/file"

enum { RECORD_BYTES = 64, RANGE_BYTES = 16 * PAGE_BYTES };

static int file;
static char* ranges;

static void create_path(int cores) {
  (void)cores;
  MUST(mkdir("one", 0700));
  MUST(mkdir("one/two", 0700));
  MUST(close(create_file(SHARED_PATH, O_ANYFD)));
}

static void create_page_for_each(int cores) {
  static const char page[PAGE_BYTES];
  file = create_file("file", O_ANYFD);
  for (int index = 0; index < cores; index++)
    MUST_MOVE(write(file, page, sizeof page), sizeof page);
}

static void reserve_ranges(int cores) {
  ranges = map_memory(NULL, (size_t)cores * RANGE_BYTES, PROT_NONE);
}

static void look_up(struct worker* self) {
  (void)self;
  struct stat status;
  MUST(stat(SHARED_PATH, &status));
}

static void change_names(struct worker* self) {
  MUST(close(create_file(self->name, O_ANYFD)));
  MUST(rename(self->name, self->other_name));
  MUST(unlink(self->other_name));
}

static void read_same_page(struct worker* self) {
  (void)self;
  char record[RECORD_BYTES];
  MUST_MOVE(pread(file, record, sizeof record, 0), sizeof record);
}

static void write_own_page(struct worker* self) {
  static const char record[RECORD_BYTES] = "record";
  MUST_MOVE(pwrite(file, record, sizeof record, (off_t)self->index * PAGE_BYTES), sizeof record);
}

static void map_own_range(struct worker* self) {
  char* page = map_memory(ranges + (size_t)self->index * RANGE_BYTES, PAGE_BYTES, PROT_READ);
  MUST(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE));
  touch(page);
  MUST(munmap(page, PAGE_BYTES));
}

static const struct mode modes[] = {
    {"lookup", "stat one path", .set_up = create_path, .operate = look_up},
    {"names", "create, rename and remove different names in one directory",
     .operate = change_names},
    {"pread", "read the same bytes of one file", .set_up = create_page_for_each,
     .operate = read_same_page},
    {"pwrite", "write different pages of one file", .set_up = create_page_for_each,
     .operate = write_own_page},
    {"map", "mmap, mprotect, fault and munmap pages that lie 64 KiB apart",
     .set_up = reserve_ranges, .operate = map_own_range},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "commutebench",
      "Threads of one process make calls that commute, on one directory, file or address space.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
