/* Does a mail server scale? Section 7.3 of the paper.
 *
 * Each core has a client thread here and a thread in mail-qman. They all use one queue directory
 * and one socket, and each client writes to a mailbox of its own. The queue is empty when a window
 * opens and when it closes, so the messages sent in a window are the deliveries finished in it. */
#include <abel.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "bench/harness.h"
#include "bench/window.h"
#include "lib/clock.h"
#include "lib/programs.h"
#include "mail/mail.h"

#define SPOOL "spool"
#define MAIL_ROOT "mail"
#define NUMBER_HEADER "X-Number: "

enum {
  MESSAGE_BYTES = 1024, /* any pipe holds this much, so a client can write before it spawns */
  LINE_BYTES = 64,
  NUMBER_OFFSET = sizeof NUMBER_HEADER - 1,
  NUMBER_DIGITS = 12,
  DELIVERED_BYTES = PAGE_BYTES + 2048, /* with a generous inode and directory entry */
  FIRST_PAUSE_MICROSECONDS = 100,
  LONGEST_PAUSE_MICROSECONDS = 2000,
  DRAIN_LIMIT_SECONDS = 300,
};

struct client {
  OWN_CACHE_LINE long sent;
  char mailbox[WORKER_NAME_SIZE];
  char message[MESSAGE_BYTES];
};

static struct client* clients;
static enum interfaces interfaces;
static bool is_durable;
static char enqueue_program[PATH_MAX];
static pid_t queue_manager;

static void start_server(int cores) {
  clients = aligned_alloc(alignof(struct client), cores * sizeof *clients);
  if (!clients) err(EXIT_FAILURE, "cannot allocate the clients");
  MUST(mkdir(MAIL_ROOT, 0700));
  find_sibling_program(enqueue_program, "mail-enqueue");

  char program[PATH_MAX];
  char threads[sizeof "--threads=" + NUMBER_DIGITS];
  find_sibling_program(program, "mail-qman");
  MUST(snprintf(threads, sizeof threads, "--threads=%d", cores));
  char* argv[8] = {program, threads, SPOOL, MAIL_ROOT};
  char** option = &argv[4];
  if (interfaces == REGULAR) *option++ = "--regular";
  if (is_durable) *option++ = DURABLE_OPTION;
  if (is_taking_turns()) *option = "--take-turns";
  int output[2];
  MUST(pipe2(output, O_CLOEXEC));
  posix_spawn_file_actions_t actions;
  MUST_BE_ZERO(posix_spawn_file_actions_init(&actions));
  MUST_BE_ZERO(posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO));
  MUST_BE_ZERO(posix_spawn(&queue_manager, program, &actions, NULL, argv, environ));
  posix_spawn_file_actions_destroy(&actions);
  MUST(close(output[1]));
  char line[LINE_BYTES];
  if (MUST(read(output[0], line, sizeof line)) == 0) errx(EXIT_FAILURE, "mail-qman did not start");
  MUST(close(output[0]));
}

static void start_commutative(int cores) {
  interfaces = COMMUTATIVE;
  start_server(cores);
}

static void start_regular(int cores) {
  interfaces = REGULAR;
  start_server(cores);
}

static void start_durable(int cores) {
  is_durable = true;
  start_commutative(cores);
}

/* The number stands at both ends of a message, so that halves of two never pass for one. */
static void set_number(struct client* client, long number) {
  char* first = client->message + NUMBER_OFFSET;
  for (int digit = NUMBER_DIGITS - 1; digit >= 0; digit--, number /= 10) {
    first[digit] = (char)('0' + number % 10);
  }
  memcpy(client->message + MESSAGE_BYTES - NUMBER_DIGITS - 1, first, NUMBER_DIGITS);
}

static void prepare_client(struct worker* self) {
  struct client* client = &clients[self->index];
  client->sent = 0;
  memcpy(client->mailbox, self->name, sizeof client->mailbox);
  int offset = MUST(snprintf(client->message, MESSAGE_BYTES, NUMBER_HEADER "%0*d\nTo: %s\n\n",
                             NUMBER_DIGITS, 0, client->mailbox));
  for (; offset < MESSAGE_BYTES; offset++) {
    bool ends_line = (offset + 1) % LINE_BYTES == 0;
    client->message[offset] = (char)(ends_line ? '\n' : 'a' + (offset + self->index) % 26);
  }
  static const char* const parts[] = {"", "/tmp", "/new", "/cur", NULL};
  for (const char* const* part = parts; *part; part++) {
    char path[MAIL_PATH_SIZE];
    MUST(mkdir(JOIN(path, MAIL_ROOT, "/", client->mailbox, *part), 0700));
  }
}

static void send_message(struct worker* self) {
  struct client* client = &clients[self->index];
  set_number(client, client->sent++);
  int ends[2];
  MUST(pipe2(ends, descriptor_flags(interfaces)));
  MUST_MOVE(write(ends[1], client->message, MESSAGE_BYTES), MESSAGE_BYTES);
  MUST(close(ends[1]));
  const struct arguments given = {is_durable, SPOOL, client->mailbox};
  if (!run_with_input(interfaces, enqueue_program, given, ends[0])) {
    errx(EXIT_FAILURE, "mail-enqueue failed");
  }
  MUST(close(ends[0]));
}

static DIR* open_directory(const char* path) {
  DIR* directory = opendir(path);
  if (!directory) err(EXIT_FAILURE, "%s", path);
  return directory;
}

static const char* next_name(DIR* directory) {
  const struct dirent* entry;
  while ((entry = readdir(directory)) && entry->d_name[0] == '.') continue;
  return entry ? entry->d_name : NULL;
}

static bool is_empty(const char* path) {
  DIR* directory = open_directory(path);
  bool empty = !next_name(directory);
  MUST(closedir(directory));
  return empty;
}

static void wait_for_empty_queue(void) {
  double deadline = monotonic_seconds() + DRAIN_LIMIT_SECONDS;
  unsigned pause = FIRST_PAUSE_MICROSECONDS;
  while (!is_empty(SPOOL QUEUE_DIRECTORY)) {
    if (MUST(waitpid(queue_manager, NULL, WNOHANG)) > 0) errx(EXIT_FAILURE, "mail-qman died");
    if (monotonic_seconds() > deadline) {
      errx(EXIT_FAILURE, "mail is still queued after %d seconds", DRAIN_LIMIT_SECONDS);
    }
    if (usleep(pause) < 0 && errno != EINTR) err(EXIT_FAILURE, "usleep");
    if (pause < LONGEST_PAUSE_MICROSECONDS) pause *= 2;
  }
}

/* Returns the number of a delivered message, which must be just what the client sent. */
static long read_delivered(struct client* client, DIR* directory, const char* name) {
  char text[MESSAGE_BYTES + 2] = "";
  int fd = MUST(openat(dirfd(directory), name, O_RDONLY));
  ssize_t size = MUST(read(fd, text, MESSAGE_BYTES + 1));
  MUST(close(fd));
  long number = strtol(text + NUMBER_OFFSET, NULL, 10);
  if (size == MESSAGE_BYTES && number >= 0 && number < client->sent) {
    set_number(client, number);
    if (memcmp(text, client->message, MESSAGE_BYTES) == 0) return number;
  }
  errx(EXIT_FAILURE, "mailbox %s: message %s is damaged", client->mailbox, name);
}

static void verify_mailbox(struct client* client) {
  bool* arrived = calloc(client->sent, sizeof *arrived);
  if (!arrived) err(EXIT_FAILURE, "cannot check mailbox %s", client->mailbox);
  char path[MAIL_PATH_SIZE];
  DIR* directory = open_directory(JOIN(path, MAIL_ROOT, "/", client->mailbox, "/new"));
  long count = 0;
  for (const char* name; (name = next_name(directory)); count++) {
    long number = read_delivered(client, directory, name);
    if (arrived[number]) errx(EXIT_FAILURE, "%s: message %ld arrived twice", path, number);
    arrived[number] = true;
  }
  if (count != client->sent) {
    errx(EXIT_FAILURE, "%s: %ld of %ld messages arrived", path, count, client->sent);
  }
  MUST(closedir(directory));
  free(arrived);
}

static void stop_server_and_verify(int cores) {
  MUST(kill(queue_manager, SIGKILL));
  MUST(waitpid(queue_manager, NULL, 0));
  for (int index = 0; index < cores; index++) verify_mailbox(&clients[index]);
}

#define MAIL_MODE(start)                                                                          \
  .set_up = (start), .prepare = prepare_client, .operate = send_message,                          \
  .drain = wait_for_empty_queue, .verify = stop_server_and_verify, .bytes_kept = DELIVERED_BYTES, \
  .marks_itself = true

static const struct mode modes[] = {
    {"commutative", "O_ANYFD, an unordered socket, and posix_spawn", MAIL_MODE(start_commutative)},
    {"regular", "the lowest descriptor, an ordered socket, and fork and exec",
     MAIL_MODE(start_regular)},
    {"durable", "commutative, with five fsyncs; for a disk, so it runs only if named",
     MAIL_MODE(start_durable), .needs_disk = true},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "mailbench",
      "Clients send mail through mail-enqueue, mail-qman and mail-deliver. An operation is one\n"
      "delivery. Afterwards it checks that every message arrived once and whole.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
