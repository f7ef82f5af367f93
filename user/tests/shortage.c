/* Calls that fail must have done nothing. tests/system/test_shortage.py runs these programs, on a
 * small machine and on Abel alone: Linux kills for memory, and discards input at a bad buffer. */
#include <mqueue.h>
#include <pty.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/timerfd.h>

#include "tests/test.h"

enum { PIPES = 2000, TRANSFER = 16 * PAGE };

static int unread_bytes(int fd) {
  int count = 0;
  OK(ioctl(fd, FIONREAD, &count));
  return count;
}

/* Fills pipes until memory runs out, from a file or from a socket. */
PROGRAM(splice_until_refused) {
  static char bytes[TRANSFER];
  static struct ends pipes[PIPES];
  const bool from_socket = strcmp(arguments[0], "socket") == 0;
  const int file = open_with("source", "");
  EXPECT_EQ(write(file, bytes, TRANSFER), TRANSFER);
  const struct ends pair = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  const int source = from_socket ? pair.reader : file;
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3L * PIPES, 3L * PIPES}));
  become(USER);
  for (int i = 0; i < PIPES; i++) pipes[i] = make_pipe(0);

  for (int i = 0; i < PIPES; i++) {
    OK(lseek(file, 0, SEEK_SET));
    if (from_socket) MAY_FAIL(write(pair.writer, bytes, TRANSFER), ENOMEM, ENOBUFS);
    const int before = unread_bytes(source);
    const long moved = splice(source, NULL, pipes[i].writer, NULL, TRANSFER, 0);
    const bool succeeded = MAY_FAIL(moved, ENOMEM);
    EXPECT_EQ(before - unread_bytes(source), succeeded ? moved : 0);
    EXPECT_EQ(unread_bytes(pipes[i].reader), succeeded ? moved : 0);
    if (!succeeded) return;
  }
  FAIL("memory did not run out");
}

/* Loading needs a mebibyte, after the action has made its file. */
PROGRAM(spawn_until_refused) {
  static char argument[128 * 1024];
  memset(argument, 'x', sizeof argument - 1);
  char* command[10] = {"true"};
  for (int i = 1; i < COUNT_OF(command) - 1; i++) command[i] = argument;
  OK(chdir("/tmp"));
  become(USER);
  for (int round = 0;; round++) {
    posix_spawn_file_actions_t actions;
    RETURNS(posix_spawn_file_actions_init(&actions), 0);
    RETURNS(posix_spawn_file_actions_addopen(&actions, 3, FORMAT("lock%d", round),
                                             O_WRONLY | O_CREAT | O_EXCL, 0600),
            0);
    pid_t child = 0;
    const int error = posix_spawn(&child, "/bin/true", &actions, NULL, command, (char*[]){NULL});
    if (error == ENOMEM || error == ENOSPC) return;
    RETURNS(error, 0);
    OK(waitpid(child, NULL, 0));
    memset(map_private(TRANSFER), 1, TRANSFER);
  }
}

PROGRAM(read_into_bad_buffers) {
  char* bad = free_range(PAGE);
  char good[16];
  const int timer = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  OK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL));
  int master = 0, slave = 0;
  OK(openpty(&master, &slave, NULL, NULL, NULL));
  PUT(master, "1234567\n");
  const int files[] = {OK(eventfd(1, 0)), timer, slave};
  for (int i = 0; i < COUNT_OF(files); i++) {
    FAILS(read(files[i], bad, 8), EFAULT);
    OK(fcntl(files[i], F_SETFL, O_NONBLOCK));
    EXPECT_EQ(read(files[i], good, 8), 8);
  }

  const int queue = OK(msgget(IPC_PRIVATE, 0600));
  OK(msgsnd(queue, (long[]){1, 0}, 3, 0));
  FAILS(msgrcv(queue, bad, 8, 0, 0), EFAULT);
  EXPECT_EQ(msgrcv(queue, good, 8, 0, IPC_NOWAIT), 3);
  const mqd_t posix = OK(mq_open("/queue", O_RDWR | O_CREAT | O_NONBLOCK, 0600,
                                 &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 8}));
  OK(mq_send(posix, "abc", 3, 0));
  FAILS(mq_receive(posix, bad, 8, NULL), EFAULT);
  EXPECT_EQ(mq_receive(posix, good, 8, NULL), 3);

  static const off_t read_only = 0;
  const struct ends pipe = make_pipe(0);
  PUT(pipe.writer, "abc");
  FAILS(splice(pipe.reader, NULL, open_with("sink", ""), (off_t*)&read_only, 3, 0), EFAULT);
  EXPECT_EQ(unread_bytes(pipe.reader), 3);
}
