/* Does asking about a file scale while other cores link and unlink it? Section 7.2 of the paper. */
#include <sys/ioctl.h>

#include "bench/steps.h"

#define FILE_NAME "file"

/* Every field that link and unlink leave alone. */
enum { COMMUTING_FIELDS = FSTATX_ALL & ~(FSTATX_NLINK | FSTATX_CTIME) };

static int file;

static void create(int cores) {
  (void)cores;
  file = create_file(FILE_NAME, 0);
}

static void create_with_shared_count(int cores) {
  create(cores);
  /* Linux has no other kind of link count. */
  if (abel_is_native()) MUST(ioctl(file, ABEL_IOC_SHARE_NLINK));
}

static bool stats(const struct worker* self) { return self->index % 2 == 0; }

static void link_if_due(const struct worker* self) {
  if (!stats(self) || self->cores == 1) link_and_unlink(FILE_NAME, self->name);
}

static void with_fstatx(struct worker* self) {
  struct stat status;
  if (stats(self)) MUST(fstatx(file, &status, COMMUTING_FIELDS));
  link_if_due(self);
}

static void with_fstat(struct worker* self) {
  struct stat status;
  if (stats(self)) MUST(fstat(file, &status));
  link_if_due(self);
}

static const struct mode modes[] = {
    {"fstatx", "fstatx without the link count and ctime", .set_up = create, .operate = with_fstatx},
    {"fstat", "fstat, with a Refcache link count", .set_up = create, .operate = with_fstat},
    {"fstat-shared", "fstat, with the link count in one shared word",
     .set_up = create_with_shared_count, .operate = with_fstat},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "statbench",
      "Half the cores stat one file, and half link and unlink it. An operation is one stat, or\n"
      "one link and unlink. On one core it is all three calls.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
