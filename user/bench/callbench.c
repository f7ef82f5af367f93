/* What do single system calls cost? */
#include <spawn.h>
#include <stdio.h>
#include <string.h>

#include "bench/steps.h"
#include "lib/programs.h"

/* Mode spawn starts this program again with this argument, which makes it exit at once. */
#define EXIT_OPTION "--exit"

static char own_program[PATH_MAX];

static void open_own_file(struct worker* self) {
  self->fds[0] = create_file(self->name, 0);
  MUST_MOVE(write(self->fds[0], "x", 1), 1);
}

static void open_pipe(struct worker* self) { MUST(pipe(self->fds)); }

static void prepare_rename(struct worker* self) {
  create_own_file(self);
  self->state = self->name;
}

static void find_program(int cores) {
  (void)cores;
  find_own_program(own_program);
}

static void wait_for(pid_t child) {
  if (!child_succeeds(child)) errx(EXIT_FAILURE, "a child process failed");
}

static void call_getppid(struct worker* self) {
  (void)self;
  MUST(getppid());
}

static void call_fstat(struct worker* self) {
  struct stat status;
  MUST(fstat(self->fds[0], &status));
}

static void call_open(struct worker* self) { open_and_close(self->name, 0); }

static void call_link(struct worker* self) { link_and_unlink(self->name, self->other_name); }

static void call_create(struct worker* self) {
  create_own_file(self);
  MUST(unlink(self->name));
}

static void call_rename(struct worker* self) {
  const char* from = self->state;
  char* to = from == self->name ? self->other_name : self->name;
  MUST(rename(from, to));
  self->state = to;
}

static void call_pread(struct worker* self) {
  char byte;
  MUST_MOVE(pread(self->fds[0], &byte, 1, 0), 1);
}

static void call_pipe(struct worker* self) {
  char byte = 'x';
  MUST_MOVE(write(self->fds[1], &byte, 1), 1);
  MUST_MOVE(read(self->fds[0], &byte, 1), 1);
}

static void call_fork(struct worker* self) {
  (void)self;
  pid_t child = MUST(fork());
  if (child == 0) _exit(EXIT_SUCCESS);
  wait_for(child);
}

static void call_spawn(struct worker* self) {
  (void)self;
  char* const argv[] = {own_program, EXIT_OPTION, NULL};
  char* const no_environment[] = {NULL};
  pid_t child;
  MUST_BE_ZERO(posix_spawn(&child, own_program, NULL, NULL, argv, no_environment));
  wait_for(child);
}

static const struct mode modes[] = {
    {"getppid", "a trivial system call", .operate = call_getppid},
    {"fstat", "fstat", .prepare = open_own_file, .operate = call_fstat},
    {"open", "open + close", .prepare = create_own_file, .operate = call_open},
    {"link", "link + unlink", .prepare = create_own_file, .operate = call_link},
    {"create", "create + close + unlink", .operate = call_create},
    {"rename", "rename", .prepare = prepare_rename, .operate = call_rename},
    {"pread", "pread, 1 byte", .prepare = open_own_file, .operate = call_pread},
    {"pipe", "pipe write + read, 1 byte", .prepare = open_pipe, .operate = call_pipe},
    {"mmap", "mmap + touch + munmap, 1 page", .operate = map_touch_and_unmap},
    {"fork", "fork + exit + wait", .operate = call_fork},
    {"spawn", "posix_spawn + wait", .set_up = find_program, .operate = call_spawn},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "callbench",
      "Each thread repeats a few system calls on objects of its own.",
      modes,
  };
  if (argc == 2 && strcmp(argv[1], EXIT_OPTION) == 0) _exit(EXIT_SUCCESS);
  return run_benchmark(&benchmark, argc, argv);
}
