/* Making, renaming, listing and removing names, and changing what they name. */
#include <stdio.h>
#include <sys/stat.h>

#include "bench/calls/calls.h"
#include "bench/crowds.h"

struct two_names {
  char *present, *absent;
};

static void name_file(struct worker* self, char* present, char* absent) {
  struct two_names* names = self->state = map_memory(NULL, sizeof *names, READ_WRITE);
  *names = (struct two_names){present, absent};
  MUST(close(create_file(present, 0)));
}

static void name_in_one_directory(struct worker* self) {
  name_file(self, self->name, self->other_name);
}

static char* path_in_new_directory(const char* directory) {
  char* path;
  MUST(mkdir(directory, 0700));
  MUST(asprintf(&path, "%s/file", directory));
  return path;
}

static void name_in_two_directories(struct worker* self) {
  name_file(self, path_in_new_directory(self->name), path_in_new_directory(self->other_name));
}

static void call_rename(struct worker* self) {
  struct two_names* names = self->state;
  MUST(rename(names->present, names->absent));
  *names = (struct two_names){names->absent, names->present};
}

static void replace_file(struct worker* self) {
  create_own_file(self);
  MUST(rename(self->name, self->other_name));
}

static void call_link(struct worker* self) { link_and_unlink(self->name, self->other_name); }

static void call_symlink(struct worker* self) {
  MUST(symlink(self->other_name, self->name));
  MUST(unlink(self->name));
}

static void call_mkdir(struct worker* self) {
  MUST(mkdir(self->name, 0700));
  MUST(rmdir(self->name));
}

static void make_files(struct worker* self) { add_files(self->size); }

static void list_directory(struct worker* self) { list_files(self->size); }

static void call_chmod(struct worker* self) {
  MUST(chmod(self->name, 0400));
  MUST(chmod(self->name, 0600));
}

static void call_utimensat(struct worker* self) { MUST(utimensat(AT_FDCWD, self->name, NULL, 0)); }

const struct mode name_modes[] = {
    {"create", "create + close + unlink", .operate = create_and_unlink},
    {"link", "link + unlink", .prepare = create_own_file, .operate = call_link},
    {"symlink", "symlink + unlink", .operate = call_symlink},
    {"mkdir", "mkdir + rmdir", .operate = call_mkdir},
    {"rename", "rename", .prepare = name_in_one_directory, .operate = call_rename},
    {"rename-across", "rename, between two directories", .prepare = name_in_two_directories,
     .operate = call_rename},
    {"rename-over", "create + close + rename over a file", .operate = replace_file},
    {"list", "open, read and close a directory of N files", .size = 10, .prepare = make_files,
     .operate = list_directory},
    {"chmod", "chmod, there and back", .prepare = create_own_file, .operate = call_chmod},
    {"utimensat", "utimensat", .prepare = create_own_file, .operate = call_utimensat},
    {0},
};
