/* Shows system calls, from /dev/ktrace. It joins each call's two lines if nothing comes between. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/must.h"

#define USAGE                                                                 \
  "Usage: ktrace [-o FILE] COMMAND [ARGUMENT]...\n"                           \
  "       ktrace [-o FILE] -p PID\n"                                          \
  "Prints the system calls of a process and its descendants, until it ends, " \
  "on standard error or in FILE.\n"

enum {
  FIRST_RESTART_CODE = 512,
  LAST_ERROR = 4095,
  STATUS_NOT_FOUND = 127,
  STATUS_SIGNALLED = 128
};

enum { PATIENCE_MS = 100 };

static FILE* output;

/* The latest call, held back in the hope of its result. */
static int held_thread;
static char held_call[4096];

static void print_result(long result) {
  if (result < -LAST_ERROR || result > INT_MAX) {
    fprintf(output, " = %#lx\n", result);
  } else if (result >= 0) {
    fprintf(output, " = %ld\n", result);
  } else if (result <= -FIRST_RESTART_CODE) {
    fputs(" = ? (interrupted by a signal)\n", output);
  } else {
    fprintf(output, " = %ld (%s)\n", result, strerror((int)-result));
  }
}

static void print_held_call(void) {
  if (held_thread) fprintf(output, "%-6d %s ...\n", held_thread, held_call);
  held_thread = 0;
}

static void take_line(char* line) {
  int thread = (int)strtol(line, &line, 10);
  bool is_result = line[1] == '=';
  if (!is_result || thread != held_thread) print_held_call();
  if (is_result) {
    fprintf(output, "%-6d %s", thread, held_thread ? held_call : "...");
    print_result(strtol(line + 2, NULL, 10));
  } else {
    strlcpy(held_call, line + 1, sizeof held_call);
  }
  held_thread = is_result ? 0 : thread;
}

static void print_waiting_lines(int trace) {
  static char text[1 << 15];
  static size_t size;
  for (ssize_t got; (got = read(trace, text + size, sizeof text - size)) > 0;) {
    size += got;
    char* line = text;
    for (char* end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
      *end = '\0';
      take_line(line);
    }
    size -= line - text;
    memmove(text, line, size);
  }
  if (fflush(output) != 0) err(EXIT_FAILURE, "cannot write the trace");
}

static void trace_from(int trace, pid_t root) {
  char number[16];
  int length = snprintf(number, sizeof number, "%d", root);
  if (write(trace, number, length) < 0) err(EXIT_FAILURE, "process %d", root);
}

/* Orphans become this process's children, and so stay in the trace. */
static pid_t start(int trace, char* command[]) {
  MUST(prctl(PR_SET_CHILD_SUBREAPER, 1));
  trace_from(trace, getpid());
  pid_t child = MUST(fork());
  if (child == 0) {
    execvp(command[0], command);
    err(STATUS_NOT_FOUND, "%s", command[0]);
  }
  signal(SIGINT, SIG_IGN); /* it ends the command, which ends the trace */
  return child;
}

/* Returns the status of the process, if it is a child. */
static int follow(int trace, pid_t process) {
  struct pollfd events[] = {{trace, POLLIN, 0},
                            {(int)MUST(syscall(SYS_pidfd_open, process, 0)), POLLIN, 0}};
  int its_status = 0;
  do {
    if (MUST(poll(events, 2, held_thread ? PATIENCE_MS : -1)) == 0) print_held_call();
    print_waiting_lines(trace);
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child == process) its_status = status;
    }
  } while (!events[1].revents);
  print_held_call();
  return WIFSIGNALED(its_status) ? STATUS_SIGNALLED + WTERMSIG(its_status)
                                 : WEXITSTATUS(its_status);
}

int main(int count, char* words[]) {
  if (count == 2 && strcmp(words[1], "--help") == 0) return fputs(USAGE, stdout) == EOF;
  output = stderr;
  pid_t process = 0;
  int option;
  while ((option = getopt(count, words, "+o:p:")) == 'o' || option == 'p') {
    if (option == 'p') process = (pid_t)parse_count("-p", optarg, INT_MAX);
    if (option == 'o' && !(output = fopen(optarg, "we"))) err(EXIT_FAILURE, "%s", optarg);
  }
  if (option != -1 || (process != 0) == (optind < count)) {
    fputs(USAGE, stderr);
    return EXIT_USAGE;
  }
  static char buffer[BUFSIZ];
  setvbuf(output, buffer, _IOFBF, sizeof buffer);

  int trace = open("/dev/ktrace", O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (trace < 0) err(EXIT_FAILURE, "/dev/ktrace");
  if (process) trace_from(trace, process);
  return follow(trace, process ? process : start(trace, words + optind));
}
