/* Runs an unmodified program, and all that it starts, as if it had asked for O_ANYFD. */
#include <abel.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>

#include "lib/arguments.h"
#include "lib/programs.h"

#define USAGE "usage: anyfd COMMAND [ARGUMENT]..."
#define QUERY 0xffffffff

enum { REFUSED = 125 }; /* as in env and timeout */

int main(int argc, char** argv) {
  const char* first = argc > 1 ? argv[1] : "";
  if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
    puts(USAGE "\nLets the command's open, pipe, socket and accept return any free descriptor.");
    return 0;
  }
  char** command = argv + 1 + (strcmp(first, "--") == 0);
  if (!*command || (*first == '-' && command == argv + 1)) errx(EXIT_USAGE, USAGE);

  /* Linux would accept the bit and ignore it. */
  if (!abel_is_native()) {
    errx(REFUSED, "Linux has no O_ANYFD, so %s was not run: use Abel, or leave out anyfd",
         *command);
  }
  if (personality(personality(QUERY) | ABEL_PERSONALITY_ANYFD) < 0) err(REFUSED, "personality");
  execute_or_exit(command);
}
