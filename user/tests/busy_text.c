/* A file cannot be run and written at once. */
#include <sys/sendfile.h>

#include "tests/test.h"

static char* const program[] = {"./copy", PROGRAM_OPTION, "echo_until_closed", NULL};

PROGRAM(echo_until_closed) {
  PUT(STDOUT_FILENO, "x");
  EXPECT_TEXT(take(STDIN_FILENO, 1), "");
}

static int copy_own_program(void) {
  int from = OK(open(own_program, O_RDONLY));
  int to = OK(open(program[0], O_RDWR | O_CREAT, 0755));
  while (OK(sendfile(to, from, NULL, MIB)) > 0) continue;
  return to;
}

TEST(running_program_cannot_be_written) {
  OK(close(copy_own_program()));
  struct ends input = make_pipe(O_CLOEXEC), output = make_pipe(O_CLOEXEC);
  CHILD(child) {
    OK(dup2(input.reader, STDIN_FILENO));
    OK(dup2(output.writer, STDOUT_FILENO));
    execute(program);
  }
  EXPECT_TEXT(take(output.reader, 1), "x");
  FAILS(open(program[0], O_WRONLY), ETXTBSY);
  FAILS(open(program[0], O_RDONLY | O_TRUNC), ETXTBSY);
  FAILS(truncate(program[0], 0), ETXTBSY);
  OK(open(program[0], O_RDONLY));
  OK(close(input.writer));
  EXPECT_EXIT(child, 0);
  OK(open(program[0], O_WRONLY));
  FAILS(execv(program[0], program), ETXTBSY);
}

TEST(file_being_written_cannot_be_run) {
  int fd = copy_own_program();
  FAILS(execv(program[0], program), ETXTBSY);
  map_file(fd, PAGE, MAP_SHARED);
  OK(close(fd));
  FAILS(execv(program[0], program), ETXTBSY);
}
