/* mtrace-run COMMAND...: runs a command between the markers that make it one window for mtrace. */
#include <abel/marker.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"

enum { NOT_RUNNABLE = 126, NOT_FOUND = 127, SIGNALLED = 128 };

int main(int argc, char** argv) {
  if (argc < 2) errx(EXIT_FAILURE, "usage: mtrace-run COMMAND [ARGUMENT]...");
  ABEL_MARK(ABEL_MARK_COMMAND_BEGIN);
  pid_t child = MUST(fork());
  if (child == 0) {
    execvp(argv[1], argv + 1);
    int status = errno == ENOENT ? NOT_FOUND : NOT_RUNNABLE;
    warn("%s", argv[1]);
    _exit(status);
  }
  int status;
  MUST(waitpid(child, &status, 0));
  ABEL_MARK(ABEL_MARK_COMMAND_END);
  return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}
