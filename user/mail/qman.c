/* mail-qman. Its threads share the socket and nothing else that is written. */
#include <abel.h>
#include <abel/marker.h>
#include <dirent.h>
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/must.h"
#include "lib/programs.h"
#include "mail/mail.h"

enum { MAX_THREADS = 1024 };

static const char usage[] =
    "Usage: mail-qman [--regular] [--durable] [--threads N] [--take-turns] SPOOL MAILROOT\n"
    "Delivers what mail-enqueue puts in SPOOL to the Maildirs in MAILROOT, until it is killed.\n"
    "Prints 'ready' when it takes mail. Moves what it cannot deliver to SPOOL/failed.\n"
    "\n"
    "  --regular     use the lowest descriptor, an ordered socket, and fork and exec\n"
    "                (default: O_ANYFD, an unordered socket, and posix_spawn)\n"
    "  --durable     sync a message's name in its Maildir before it leaves the queue\n"
    "  --threads N   threads, each pinned to the next CPU (default: one for each CPU)\n"
    "  --take-turns  let the next core run after each message, for tracing";

static enum interfaces interfaces = COMMUTATIVE;
static int threads;
static bool is_durable;
static bool takes_turns;
static const char* spool;
static char* mail_root;
static char deliver_program[PATH_MAX];
static int notifications;

/* openat, because musl's open follows O_CLOEXEC with a needless fcntl. */
static int open_to_read(const char* path) {
  return openat(AT_FDCWD, path, O_RDONLY | descriptor_flags(interfaces));
}

/* Fails if the envelope is gone or is still being written. Its notification then has come
 * already, or will come. */
static bool read_envelope(const char* path, char mailbox[NAME_SIZE]) {
  int fd = open_to_read(path);
  if (fd < 0) {
    if (errno != ENOENT) warn("%s", path);
    return false;
  }
  ssize_t length = MUST(read(fd, mailbox, MAX_NAME_LENGTH));
  mailbox[length] = '\0';
  MUST(close(fd));
  return length > 0;
}

static bool deliver(const char* path, char* mailbox) {
  int message = open_to_read(path);
  if (message < 0) return false;
  const struct arguments given = {is_durable, mail_root, mailbox};
  bool delivered = run_with_input(interfaces, deliver_program, given, message);
  MUST(close(message));
  return delivered;
}

static void set_aside(const char* path, const char* id, const char* suffix) {
  char failed[MAIL_PATH_SIZE];
  if (rename(path, JOIN(failed, spool, FAILED_DIRECTORY, id, suffix)) < 0) warn("%s", path);
}

static void handle(const char* id) {
  char message[MAIL_PATH_SIZE];
  char envelope[MAIL_PATH_SIZE];
  char mailbox[NAME_SIZE];
  JOIN(message, spool, QUEUE_DIRECTORY, id, MESSAGE_SUFFIX);
  JOIN(envelope, spool, QUEUE_DIRECTORY, id, ENVELOPE_SUFFIX);
  if (!read_envelope(envelope, mailbox)) return;
  if (deliver(message, mailbox)) {
    MUST(unlink(message));
    /* Before the envelope goes, because an empty queue closes mailbench's window. */
    ABEL_MARK(ABEL_MARK_OPERATION);
    MUST(unlink(envelope));
  } else {
    warnx("cannot deliver %s; moving it to %s" FAILED_DIRECTORY, id, spool);
    set_aside(message, id, MESSAGE_SUFFIX);
    set_aside(envelope, id, ENVELOPE_SUFFIX);
  }
}

/* Delivers what an earlier mail-qman accepted and did not finish. */
static void handle_backlog(void) {
  char path[MAIL_PATH_SIZE];
  DIR* queue = opendir(JOIN(path, spool, QUEUE_DIRECTORY));
  if (!queue) err(EXIT_FAILURE, "%s", path);
  for (struct dirent* entry; (entry = readdir(queue));) {
    char* suffix = strrchr(entry->d_name, '.');
    if (!suffix || strcmp(suffix, ENVELOPE_SUFFIX) != 0) continue;
    *suffix = '\0';
    if (is_valid_name(entry->d_name)) handle(entry->d_name);
  }
  MUST(closedir(queue));
}

/* Standard output is usually a pipe, whose one count every delivery would otherwise change. */
static void report_ready(void) {
  MUST(dprintf(STDOUT_FILENO, "ready\n"));
  MUST(dup2(STDERR_FILENO, STDOUT_FILENO));
}

static void* serve(void* unused) {
  static atomic_int started;
  static atomic_int pinned;
  pin_to_cpu(started++);
  if (++pinned == threads) report_ready();
  for (;;) {
    char id[NAME_SIZE + 1];
    id[MUST(recv(notifications, id, sizeof id - 1, 0))] = '\0';
    if (is_valid_name(id)) handle(id);
    if (takes_turns) abel_take_turn();
  }
  return unused;
}

static void make_directory(const char* path) {
  if (mkdir(path, 0700) < 0 && errno != EEXIST) err(EXIT_FAILURE, "%s", path);
}

static void open_spool(void) {
  const struct sockaddr_un named = notification_address(spool);
  const struct sockaddr* address = (const struct sockaddr*)&named;
  char path[MAIL_PATH_SIZE];
  make_directory(spool);
  make_directory(JOIN(path, spool, QUEUE_DIRECTORY));
  make_directory(JOIN(path, spool, FAILED_DIRECTORY));

  int order = interfaces == COMMUTATIVE ? SOCK_UNORDERED : 0;
  notifications = MUST(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | order, 0));
  if (connect(notifications, address, sizeof named) == 0) {
    errx(EXIT_FAILURE, "another mail-qman serves %s", spool);
  }
  struct stat left_behind;
  if (lstat(named.sun_path, &left_behind) == 0 && S_ISSOCK(left_behind.st_mode)) {
    MUST(unlink(named.sun_path));
  }
  if (bind(notifications, address, sizeof named) < 0) err(EXIT_FAILURE, "%s", named.sun_path);
}

static void parse_options(int argc, char** argv) {
  static const struct option known[] = {
      {"regular", no_argument, NULL, 'r'},       {"durable", no_argument, NULL, 'd'},
      {"threads", required_argument, NULL, 't'}, {"take-turns", no_argument, NULL, 'T'},
      {"help", no_argument, NULL, 'h'},          {0},
  };
  threads = cpu_count();
  for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
    switch (option) {
      case 'r': interfaces = REGULAR; break;
      case 'd': is_durable = true; break;
      case 't': threads = (int)parse_count("--threads", optarg, MAX_THREADS); break;
      case 'T': takes_turns = true; break;
      case 'h': puts(usage); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "see --help");
    }
  }
  if (argc - optind != 2) errx(EXIT_USAGE, "expected SPOOL and MAILROOT; see --help");
  spool = argv[optind];
  mail_root = argv[optind + 1];
}

int main(int argc, char** argv) {
  parse_options(argc, argv);
  find_sibling_program(deliver_program, "mail-deliver");
  if (access(mail_root, X_OK) < 0) err(EXIT_FAILURE, "%s", mail_root);
  open_spool();
  handle_backlog();
  for (int index = 1; index < threads; index++) {
    pthread_t thread;
    MUST_BE_ZERO(pthread_create(&thread, NULL, serve, NULL));
  }
  serve(NULL);
}
