#include "lib/programs.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"

void find_own_program(char path[PATH_MAX]) {
  path[MUST(readlink("/proc/self/exe", path, PATH_MAX - 1))] = '\0';
}

void find_sibling_program(char path[PATH_MAX], const char* name) {
  find_own_program(path);
  char* base = strrchr(path, '/') + 1;
  size_t room = path + PATH_MAX - base;
  if (strlcpy(base, name, room) >= room) errx(EXIT_FAILURE, "the path of %s is too long", name);
  if (access(path, X_OK) < 0) err(EXIT_FAILURE, "%s", path);
}

void execute_or_exit(char** command) {
  enum { NOT_RUNNABLE = 126, NOT_FOUND = 127 };
  execvp(command[0], command);
  int status = errno == ENOENT ? NOT_FOUND : NOT_RUNNABLE;
  warn("%s", command[0]);
  _exit(status);
}

bool child_succeeds(pid_t child) {
  int status;
  MUST(waitpid(child, &status, 0));
  return status == 0;
}
