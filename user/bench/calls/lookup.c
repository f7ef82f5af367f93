/* Finding files. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/calls/calls.h"

/* Makes `state` the path of a file, with `size` components. */
static void make_path(struct worker* self) {
  char* path = self->state = map_memory(NULL, PATH_MAX, READ_WRITE);
  strlcpy(path, self->name, PATH_MAX);
  for (long depth = 1; depth < self->size; depth++) {
    MUST(mkdir(path, 0700));
    strlcat(path, "/component", PATH_MAX);
  }
  MUST(close(create_file(path, 0)));
}

static void make_long_name(struct worker* self) {
  MUST(asprintf((char**)&self->state, "%-*s", (int)self->size, self->name));
  MUST(close(create_file(self->state, 0)));
}

/* Makes `state` the first of a chain of `size` symbolic links to a file. */
static void make_links(struct worker* self) {
  create_own_file(self);
  self->state = self->name;
  for (long link = 0; link < self->size; link++) {
    const char* target = self->state;
    MUST(asprintf((char**)&self->state, "%s-%ld", self->name, link));
    MUST(symlink(target, self->state));
  }
}

static void call_stat(struct worker* self) {
  struct stat status;
  MUST(stat(self->state, &status));
}

static void stat_missing(struct worker* self) {
  struct stat status;
  if (stat(self->name, &status) == 0 || errno != ENOENT) err(EXIT_FAILURE, "stat");
}

static void call_fstat(struct worker* self) {
  struct stat status;
  MUST(fstat(self->fds[0], &status));
}

static void call_open(struct worker* self) { open_and_close(self->state, 0); }

static void call_access(struct worker* self) { MUST(access(self->state, R_OK)); }

static void call_readlink(struct worker* self) {
  char target[NAME_MAX];
  MUST_MOVE(readlink(self->state, target, sizeof target), strlen(self->name));
}

static void make_one_link(struct worker* self) {
  self->size = 1;
  make_links(self);
}

static void call_getcwd(struct worker* self) {
  (void)self;
  char path[PATH_MAX];
  if (!getcwd(path, sizeof path)) err(EXIT_FAILURE, "getcwd");
}

static void make_directory(struct worker* self) { MUST(mkdir(self->name, 0700)); }

static void call_chdir(struct worker* self) {
  MUST(chdir(self->name));
  MUST(chdir(".."));
}

const struct mode lookup_modes[] = {
    {"fstat", "fstat", .prepare = open_new_file, .operate = call_fstat},
    {"stat", "stat, N components", .size = 1, .prepare = make_path, .operate = call_stat},
    {"stat-long", "stat, a name of N bytes", .size = 200, .prepare = make_long_name,
     .operate = call_stat},
    {"stat-missing", "stat, of a name that is not there", .operate = stat_missing},
    {"stat-links", "stat, through N symbolic links", .size = 1, .prepare = make_links,
     .operate = call_stat},
    {"open", "open + close, N components", .size = 1, .prepare = make_path, .operate = call_open},
    {"access", "access, N components", .size = 1, .prepare = make_path, .operate = call_access},
    {"readlink", "readlink", .prepare = make_one_link, .operate = call_readlink},
    {"getcwd", "getcwd", .operate = call_getcwd},
    {"chdir", "chdir, down and up", .prepare = make_directory, .operate = call_chdir},
    {0},
};
