/* flag-probe: for each line "FAMILY VALUE" of its input, prints the error number that the value
 * meets, and how many times Abel named something as lacking meanwhile. */
#include <abel/check.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "flags/probe.h"
#include "lib/isolate.h"

enum { SECONDS_EACH = 30, BROKEN = 255 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker defines them */
extern const struct family __start_families[], __stop_families[];

int buffer[PAGE];

static long value;

int new_file(void) {
  int fd = MUST(open("file", O_RDWR | O_CREAT, 0755));
  MUST(pwrite(fd, buffer, 2L * PAGE, 0));
  return fd;
}

/* A probe whose preparations fail must not pass for a refusal. */
static void exit_as_broken(void) { _exit(BROKEN); }

static void try_value(const void* family) {
  MUST_BE_ZERO(atexit(exit_as_broken));
  _exit(((const struct family*)family)->probe(value) == -1 ? errno : 0);
}

int main(void) {
  for (char line[128]; fgets(line, sizeof line, stdin);) {
    char* rest = line;
    const char* id = strsep(&rest, " ");
    const struct family* family = __start_families;
    while (family < __stop_families && strcmp(family->id, id) != 0) family++;
    if (family == __stop_families || !rest) errx(EXIT_FAILURE, "cannot probe %s", id);
    value = strtol(rest, NULL, 0);
    long refusals = syscall(ABEL_SYS_refusals); /* always -1 on Linux */
    int status = run_isolated(try_value, family, SECONDS_EACH);
    printf("%d %ld\n", status != TIMED_OUT && WIFEXITED(status) ? WEXITSTATUS(status) : BROKEN,
           syscall(ABEL_SYS_refusals) - refusals);
  }
}
