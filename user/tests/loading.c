/* What execve checks, in which order, and what it takes from the limits and the personality. */
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include "tests/test.h"

PROGRAM(ignore_arguments) {}

/* A command whose strings take about this much. */
static char** command_of(long bytes) {
  enum { EACH = 16 * PAGE };
  char* text = memset(map_private(EACH), 'x', EACH - 1);
  char** command = (char**)map_private(PAGE);
  memcpy(command, COMMAND("ignore_arguments"), 3 * sizeof *command);
  for (long i = 0; i < bytes / EACH; i++) command[3 + i] = text;
  return command;
}

static void expect_room_for_arguments(long stack_limit, long room) {
  set_limit(RLIMIT_STACK, stack_limit);
  FAILS(execv(own_program, command_of(room)), E2BIG);
  IN_CHILD { execute(command_of(room - 16 * PAGE)); }
}

TEST(arguments_take_a_quarter_of_the_stack) {
  expect_room_for_arguments(MIB / 4, MIB / 8);
  expect_room_for_arguments(2 * MIB, MIB / 2);
  expect_room_for_arguments(12 * MIB, 3 * MIB);
  expect_room_for_arguments(100 * MIB, 6 * MIB);
}

TEST(file_comes_before_the_arguments) {
  char** bad = (char**)free_range(PAGE);
  make_file("text", "text");
  FAILS(execve("missing", bad, NULL), ENOENT);
  FAILS(execve("text", bad, NULL), EACCES);
  OK(chmod("text", 0755));
  FAILS(execve("text", bad, NULL), EFAULT);
  FAILS(syscall(SYS_execveat, AT_FDCWD, bad, NULL, NULL, -1), EFAULT);
  FAILS(syscall(SYS_execveat, CLOSED_FD, "", NULL, NULL, 0), ENOENT);
}

PROGRAM(expect_name) {
  char name[16];
  OK(prctl(PR_GET_NAME, name));
  EXPECT_NE(name[0], '\0');
  EXPECT_TEXT((char*)getauxval(AT_EXECFN), arguments[0]);
}

TEST(name_of_a_descriptor_that_closes) {
  int program = OK(open(own_program, O_RDONLY | O_CLOEXEC));
  IN_CHILD { OK(fexecve(program, COMMAND("expect_name", FORMAT("/dev/fd/%d", program)), environ)); }
}

PROGRAM(record_layout) {
  EXPECT_EQ(personality(0xffffffff), atoi(arguments[1]));
  make_file(arguments[0],
            FORMAT("%p %p %lx", (void*)arguments, map_private(PAGE), syscall(SYS_brk, 0)));
}

static bool layout_repeats(int persona) {
  EXPECT_EQ(personality(persona), PER_LINUX);
  IN_CHILD { execute(COMMAND("record_layout", "one", FORMAT("%d", persona))); }
  IN_CHILD { execute(COMMAND("record_layout", "two", FORMAT("%d", persona))); }
  char* one = FORMAT("%s", contents("one"));
  return strcmp(one, contents("two")) == 0;
}

TEST(personality_turns_randomness_off) {
  const char* path = "/proc/sys/kernel/randomize_va_space";
  char* before = FORMAT("%s", contents(path));
  PUT(OK(open(path, O_WRONLY)), "2");
  bool usually = layout_repeats(PER_LINUX), when_asked = layout_repeats(ADDR_NO_RANDOMIZE);
  PUT(OK(open(path, O_WRONLY)), before);
  EXPECT(!usually && when_asked);
}

TEST(search_follows_the_actions) {
  OK(mkdir("inner", 0755));
  make_file("inner/tool", "");
  OK(mkdir("inner/bin", 0755));
  OK(symlink(own_program, "inner/bin/tool"));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, "inner");
  char** command = COMMAND("ignore_arguments");
  pid_t child;
  setenv("PATH", "missing::bin", 1);
  RETURNS(posix_spawnp(&child, "tool", &actions, NULL, command, environ), 0);
  EXPECT_EXIT(child, 0);
  setenv("PATH", ":missing", 1);
  RETURNS(posix_spawnp(&child, "tool", &actions, NULL, command, environ), EACCES);
  RETURNS(posix_spawnp(&child, "tool", NULL, NULL, command, environ), ENOENT);
}
