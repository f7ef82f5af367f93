#include "lib/isolate.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"

#define NAME_TEMPLATE "scratch-XXXXXX"
enum { MAX_TREE_DEPTH = 256, MOST_TRIES = 100 };

static const int ending_signals[] = {SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
enum { ENDING_SIGNAL_COUNT = sizeof ending_signals / sizeof *ending_signals };

static volatile sig_atomic_t child;
static volatile sig_atomic_t received;

static void end_child(int signal) {
  received = signal;
  kill(child, SIGKILL);
}

static int remove_entry(const char* path, const struct stat* status, int type, struct FTW* walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

/* slowfs fails some loads on purpose. */
static bool is_worth_retrying(int* tries) { return errno == EIO && ++*tries < MOST_TRIES; }

static void make_directory(char name[static sizeof NAME_TEMPLATE]) {
  for (int tries = 0; !mkdtemp(memcpy(name, NAME_TEMPLATE, sizeof NAME_TEMPLATE));) {
    if (!is_worth_retrying(&tries))
      err(EXIT_FAILURE, "cannot create a directory in the current one");
  }
}

static void enter(const char* directory) {
  for (int tries = 0; chdir(directory) != 0;) {
    if (!is_worth_retrying(&tries)) err(EXIT_FAILURE, "%s", directory);
  }
}

/* nftw takes a listing that fails for one that has ended. */
static void remove_tree(const char* directory) {
  for (int tries = 0; nftw(directory, remove_entry, MAX_TREE_DEPTH, FTW_DEPTH | FTW_PHYS) != 0;) {
    if (errno == ENOTEMPTY ? ++tries < MOST_TRIES : is_worth_retrying(&tries)) continue;
    warn("cannot remove %s", directory);
    return;
  }
}

/* Called with the ending signals blocked, so that none is lost before its handler is in place. */
static int wait_for_child(unsigned limit_seconds, const sigset_t* usual_mask) {
  struct sigaction usual[ENDING_SIGNAL_COUNT];
  const struct sigaction action = {.sa_handler = end_child, .sa_flags = SA_RESTART};
  for (int index = 0; index < ENDING_SIGNAL_COUNT; index++) {
    int signal = ending_signals[index];
    MUST(sigaction(signal, NULL, &usual[index]));
    if (signal == SIGALRM || usual[index].sa_handler != SIG_IGN) {
      MUST(sigaction(signal, &action, NULL));
    }
  }

  int status;
  sigset_t blocked;
  alarm(limit_seconds);
  MUST(sigprocmask(SIG_SETMASK, usual_mask, &blocked));
  MUST(waitpid(child, &status, 0));
  alarm(0);
  MUST(sigprocmask(SIG_SETMASK, &blocked, NULL));

  for (int index = 0; index < ENDING_SIGNAL_COUNT; index++) {
    MUST(sigaction(ending_signals[index], &usual[index], NULL));
  }
  return status;
}

int run_isolated(void (*body)(const void*), const void* argument, unsigned limit_seconds) {
  sigset_t ending;
  sigset_t usual_mask;
  sigemptyset(&ending);
  for (int index = 0; index < ENDING_SIGNAL_COUNT; index++) {
    sigaddset(&ending, ending_signals[index]);
  }
  MUST(fflush(stdout));
  MUST(sigprocmask(SIG_BLOCK, &ending, &usual_mask));
  char directory[sizeof NAME_TEMPLATE];
  make_directory(directory);

  received = 0;
  child = MUST(fork());
  if (child == 0) {
    MUST(setpgid(0, 0));
    enter(directory);
    MUST(sigprocmask(SIG_SETMASK, &usual_mask, NULL));
    body(argument);
    exit(EXIT_SUCCESS);
  }
  int status = wait_for_child(limit_seconds, &usual_mask);

  kill(-child, SIGKILL); /* fails if the group is already empty */
  remove_tree(directory);
  MUST(sigprocmask(SIG_SETMASK, &usual_mask, NULL));
  if (received == SIGALRM) return TIMED_OUT;
  if (received != 0) MUST(raise(received));
  return status;
}
