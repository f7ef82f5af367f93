/* The lives of processes, begun by small parents and by large ones. */
#include <spawn.h>

#include "bench/calls/calls.h"
#include "bench/crowds.h"
#include "lib/programs.h"

static char own_program[PATH_MAX];
static char* const arguments[] = {own_program, EXIT_OPTION, NULL};
static char* const no_environment[] = {NULL};

void wait_for(pid_t child) {
  if (!child_succeeds(child)) errx(EXIT_FAILURE, "a child process failed");
}

static void find_program(int cores) {
  (void)cores;
  find_own_program(own_program);
}

void fork_and_wait(struct worker* self) {
  (void)self;
  pid_t child = MUST(fork());
  if (child == 0) _exit(EXIT_SUCCESS);
  wait_for(child);
}

static void call_vfork(struct worker* self) {
  (void)self;
  pid_t child = vfork();  // NOLINT(*.insecureAPI.vfork,*-unsafe-functions): it is what is measured
  if (child == 0) _exit(EXIT_SUCCESS);
  wait_for(MUST(child));
}

static void call_exec(struct worker* self) {
  (void)self;
  pid_t child = MUST(fork());
  if (child == 0) MUST(execve(own_program, arguments, no_environment));
  wait_for(child);
}

static void call_spawn(struct worker* self) {
  (void)self;
  pid_t child;
  MUST_BE_ZERO(posix_spawn(&child, own_program, NULL, NULL, arguments, no_environment));
  wait_for(child);
}

static void make_mappings(struct worker* self) { add_mappings(self->size); }

static void make_descriptors(struct worker* self) { add_descriptors(self->size); }

const struct mode process_modes[] = {
    {"fork", "fork + exit + wait", .operate = fork_and_wait},
    {"fork-large", "the same, with N bytes touched", .size = PAGE_BYTES, .prepare = own_memory,
     .operate = fork_and_wait},
    {"fork-mappings", "the same, with N mappings", .size = 100, .prepare = make_mappings,
     .operate = fork_and_wait},
    {"fork-files", "the same, with N descriptors", .size = 100, .prepare = make_descriptors,
     .operate = fork_and_wait},
    {"fork-threaded", "the same, with two threads", .prepare = become_threaded,
     .operate = fork_and_wait},
    {"vfork", "vfork + exit + wait", .operate = call_vfork},
    {"exec", "fork + exec + wait", .set_up = find_program, .operate = call_exec},
    {"exec-large", "the same, with N bytes touched", .size = PAGE_BYTES, .set_up = find_program,
     .prepare = own_memory, .operate = call_exec},
    {"spawn", "posix_spawn + wait", .set_up = find_program, .operate = call_spawn},
    {"spawn-large", "the same, with N bytes touched", .size = PAGE_BYTES, .set_up = find_program,
     .prepare = own_memory, .operate = call_spawn},
    {0},
};
