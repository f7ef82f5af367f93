/* commuter-run: runs the scripts that `abel commuter` generates, and prints a line for each.
 *
 * A line holds, separated by semicolons: 1 if the test opened a trace window and 0 if not, its
 * wait status, and the outcome of each call and check. */
#include <abel.h>
#include <abel/marker.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "constants.h"
#include "directories.h"
#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/must.h"
#include "setup.h"
#include "sharing.h"
#include "test.h"

enum { LONGEST_SCRIPT = 2 * PAGE };

/* Reading one script at a time keeps this process small, and so cheap to fork. */
static bool read_script(FILE* input, struct script* script) {
  static char text[LONGEST_SCRIPT];
  char* end = text;
  while (fgets(end, (int)(text + sizeof text - end), input) && *end != '\n') {
    end += strlen(end);
    if (end == text + sizeof text - 1) errx(EXIT_FAILURE, "a script is too long");
  }
  *end = '\0';
  parse_script(text, script);
  return script->count > 0;
}

static void report(const struct script* script, const struct stage* stage, int status) {
  printf("%d;%d", stage->window_opened, status);
  for (int i = 0; i < script->count && status == 0; i++) {
    const struct step* step = &script->steps[i];
    if (has_verb(step, "call") || has_verb(step, "check")) printf(";%s", stage->outcomes[i]);
  }
  putchar('\n');
}

/* A traced execve ends here. */
static _Noreturn void finish_execve(void) {
  ABEL_MARK(ABEL_MARK_CALL_END);
  for (;;) pause();
}

int main(int argc, char** argv) {
  if (strcmp(argv[0], EXECUTED_NAME) == 0) finish_execve();
  warming = argc == 3;
  if (!warming && (argc != 4 || strcmp(argv[3], "cold") != 0)) {
    errx(EXIT_USAGE, "usage: commuter-run SCRIPTS LINES_PER_WRITE [cold]");
  }
  long lines_per_write = parse_count("LINES_PER_WRITE", argv[2], 1000);
  if (cpu_count() < 3) errx(EXIT_FAILURE, "the tests need 3 CPUs");
  /* The tests number their descriptors from 3, so the scripts come in as standard input. */
  if (!freopen(argv[1], "r", stdin)) err(EXIT_FAILURE, "%s", argv[1]);
  /* The model's spawn passes on no descriptor but the one that it names. */
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) MUST(fcntl(fd, F_SETFD, FD_CLOEXEC));
  struct stage* stage = shared_memory(sizeof *stage);
  MUST(prctl(PR_SET_CHILD_SUBREAPER, 1)); /* so that no task of one test lives on into the next */

  sleep(3); /* for what Linux leaves over from booting */
  abel_is_native();
  pin_to_cpu(setup_cpu());
  catch_faults();
  enter_test_directory();
  heap_end = (long)sbrk(0);

  static struct script script;
  for (long done = 1; read_script(stdin, &script); done++) {
    stock_directories(&script);
    int status = run_test(&script, stage);
    clean_up(&script);
    report(&script, stage, status);
    if (done % lines_per_write == 0) fflush(stdout);
  }
  return EXIT_SUCCESS;
}
