/* mtrace-run [--skip SECONDS] [--duration SECONDS] COMMAND...
 *
 * Runs a command between the markers that make it, or that part of it, one window for mtrace. A
 * command that outlasts its duration is killed, and counts as having succeeded. */
#include <abel.h>
#include <abel/marker.h>
#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/clock.h"
#include "lib/must.h"
#include "lib/programs.h"

enum { SIGNALLED = 128 };

/* In seconds. Zero means from the start, and to the end. */
struct span {
  double skip;
  double duration;
};

static struct span parse_options(int argc, char** argv) {
  static const struct option known[] = {
      {"skip", required_argument, NULL, 's'}, {"duration", required_argument, NULL, 'd'}, {0}};
  struct span span = {0};
  for (int option; (option = getopt_long(argc, argv, "+", known, NULL)) != -1;) {
    switch (option) {
      case 's': span.skip = parse_seconds("--skip", optarg); break;
      case 'd': span.duration = parse_seconds("--duration", optarg); break;
      default: exit(EXIT_USAGE);
    }
  }
  if (optind == argc) {
    errx(EXIT_USAGE, "usage: mtrace-run [--skip SECONDS] [--duration SECONDS] COMMAND...");
  }
  return span;
}

static pid_t start(char** command, bool in_own_group) {
  pid_t child = MUST(fork());
  /* Both sides do this, since either may run first. */
  if (in_own_group) (void)setpgid(child, child);
  if (child == 0) execute_or_exit(command);
  return child;
}

/* So that busy cores do not keep us waiting when a span begins or ends. */
static void take_precedence(void) {
  if (abel_is_native()) { /* there the heaviest weight is enough */
    MUST(setpriority(PRIO_PROCESS, 0, PRIO_MIN));
  } else { /* musl's function for this is a stub */
    MUST(
        syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}));
  }
}

/* Returns whether the child still runs after so long. If not, it is reaped into `status`. */
static bool outlasts(pid_t child, double seconds, int* status) {
  sigset_t exits;
  sigemptyset(&exits);
  sigaddset(&exits, SIGCHLD);
  MUST(sigprocmask(SIG_BLOCK, &exits, NULL));
  const double deadline = monotonic_seconds() + seconds;
  while (MUST(waitpid(child, status, WNOHANG)) == 0) {
    const long left = (long)((deadline - monotonic_seconds()) * 1e9);
    if (left <= 0) return true;
    (void)sigtimedwait(&exits, NULL, &(struct timespec){left / 1000000000, left % 1000000000});
  }
  return false;
}

/* Returns a wait status. */
static int run(char** command, struct span span) {
  int status;
  if (span.skip > 0) {
    ABEL_MARK(ABEL_MARK_COMMAND_SKIP);
  } else {
    ABEL_MARK(ABEL_MARK_COMMAND_BEGIN);
  }
  const pid_t child = start(command, span.duration > 0);
  if (span.skip > 0 || span.duration > 0) take_precedence();
  if (span.skip > 0) {
    if (!outlasts(child, span.skip, &status)) return status;
    ABEL_MARK(ABEL_MARK_COMMAND_BEGIN);
  }
  if (span.duration == 0) {
    MUST(waitpid(child, &status, 0));
    return status;
  }
  if (!outlasts(child, span.duration, &status)) return status;
  ABEL_MARK(ABEL_MARK_COMMAND_CUT);
  (void)kill(-child, SIGKILL);
  (void)kill(child, SIGKILL); /* it may have left its group */
  MUST(waitpid(child, NULL, 0));
  return 0;
}

int main(int argc, char** argv) {
  const struct span span = parse_options(argc, argv);
  const int status = run(argv + optind, span);
  ABEL_MARK(ABEL_MARK_COMMAND_END);
  return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}
