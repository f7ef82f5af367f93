/* Runs one command for the host, and relays its output. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"
#include "init.h"

enum { STREAMS = 2 };

char** read_words(FILE* file) {
  char** words = NULL;
  for (size_t count = 0;; count++) {
    words = (char**)reallocarray((void*)words, count + 1, sizeof *words);
    if (!words) fail("reading the job");
    words[count] = NULL;
    size_t capacity = 0;
    if (getdelim(&words[count], &capacity, '\0', file) < 0) {
      free(words[count]);
      words[count] = NULL;
      return words;
    }
  }
}

static pid_t start(FILE* job, int input, struct pollfd streams[STREAMS],
                   const sigset_t* signal_mask) {
  int pipes[STREAMS][2];
  for (int i = 0; i < STREAMS; i++) {
    if (pipe2(pipes[i], O_CLOEXEC) < 0) fail("pipe");
  }
  pid_t child = fork();
  if (child < 0) fail("fork");
  if (child == 0) {
    char** words = read_words(job);
    setsid();
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    dup2(input, STDIN_FILENO);
    dup2(pipes[0][1], STDOUT_FILENO);
    dup2(pipes[1][1], STDERR_FILENO);
    execute(words[0] ? words[0] : "", words);
  }
  for (int i = 0; i < STREAMS; i++) {
    close(pipes[i][1]);
    fcntl(pipes[i][0], F_SETFL, O_NONBLOCK);
    streams[i] = (struct pollfd){.fd = pipes[i][0], .events = POLLIN};
  }
  return child;
}

/* Sends one packet if the stream has data, and returns its size. */
static size_t relay(struct pollfd* stream, enum channel channel) {
  static struct packet packet;
  if (stream->fd < 0) return 0;
  ssize_t size = read(stream->fd, packet.data, sizeof packet.data);
  if (size == 0) stream->fd = -1;
  if (size <= 0) return 0;
  send_to_host(channel, &packet, (size_t)size);
  return (size_t)size;
}

/* Reaps every dead child, and says whether `job` was among them. */
static bool reap(pid_t job, unsigned char* exit_status) {
  int status = 0;
  for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (child != job) continue;
    *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
  }
  return false;
}

static void interrupt_poll(int signal_number) { (void)signal_number; }

unsigned char run_job(FILE* job, int input, struct feed* feed, enum channel output) {
  const enum channel channels[STREAMS] = {output, CHANNEL_STDERR};

  /* SIGCHLD arrives only inside ppoll, so no death slips in between reaping and sleeping. */
  sigset_t child_signal;
  sigset_t usual_mask;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_signal, &usual_mask);
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = interrupt_poll}, NULL);

  struct pollfd streams[STREAMS + 1] = {[STREAMS].fd = -1}; /* the last is the feed's */
  pid_t child = start(job, input, streams, &usual_mask);
  unsigned char exit_status = 0;
  while (!reap(child, &exit_status)) {
    const struct timespec* limit = feed ? feed_wish(feed, &streams[STREAMS]) : NULL;
    if (ppoll(streams, STREAMS + 1, limit, &usual_mask) < 0 && errno != EINTR) fail("ppoll");
    for (int i = 0; i < STREAMS; i++) {
      if (streams[i].revents) relay(&streams[i], channels[i]);
    }
    if (feed) advance_feed(feed, &streams[STREAMS]);
  }

  /* The bound is for a background process that never stops writing. */
  for (int i = 0; i < STREAMS; i++) {
    size_t sent = 0;
    for (size_t size; sent < PIPE_LIMIT && (size = relay(&streams[i], channels[i]));) sent += size;
  }
  sigprocmask(SIG_SETMASK, &usual_mask, NULL);
  return exit_status;
}
