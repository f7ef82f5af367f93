/* leakcheck COMMAND...: runs it in an empty directory, and fails if it does or if Abel then holds
 * more memory than before. */
#include <sys/stat.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/leaks.h"
#include "lib/must.h"

static void execute(const void* command) {
  char* const* words = command;
  MUST(chmod(".", 0755));
  execvp(words[0], words);
  err(EXIT_FAILURE, "%s", words[0]);
}

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') errx(EXIT_USAGE, "usage: leakcheck COMMAND [ARGUMENT]...");
  return succeeds_without_leak(execute, argv + 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}
