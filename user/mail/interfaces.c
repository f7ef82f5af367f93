/* Where the regular and the commutative server differ. */
#include <abel.h>
#include <fcntl.h>
#include <spawn.h>
#include <sysexits.h>

#include "lib/must.h"
#include "lib/programs.h"
#include "mail/mail.h"

static char* const no_environment[] = {NULL};

int descriptor_flags(enum interfaces interfaces) {
  return O_CLOEXEC | (interfaces == COMMUTATIVE ? O_ANYFD : 0);
}

static pid_t start_by_spawn(char* const argv[], int input) {
  posix_spawn_file_actions_t actions;
  MUST_BE_ZERO(posix_spawn_file_actions_init(&actions));
  MUST_BE_ZERO(posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO));
  pid_t child;
  int error = posix_spawn(&child, argv[0], &actions, NULL, argv, no_environment);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  errno = error;
  return -1;
}

static pid_t start_by_fork(char* const argv[], int input) {
  pid_t child = fork();
  if (child != 0) return child;
  int ready = input == STDIN_FILENO ? fcntl(input, F_SETFD, 0) : dup2(input, STDIN_FILENO);
  if (ready >= 0) execve(argv[0], argv, no_environment);
  warn("%s", argv[0]);
  _exit(EX_OSERR);
}

bool run_with_input(enum interfaces interfaces, char* program, struct arguments given, int input) {
  char* argv[5] = {program, DURABLE_OPTION};
  argv[1 + given.is_durable] = given.directory;
  argv[2 + given.is_durable] = given.mailbox;
  pid_t child =
      interfaces == COMMUTATIVE ? start_by_spawn(argv, input) : start_by_fork(argv, input);
  if (child < 0) warn("%s", argv[0]);
  return child > 0 && child_succeeds(child);
}
