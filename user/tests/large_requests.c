/* Calls for which a kernel needs more than a page at once. They run on scattered memory too. */
#include <grp.h>
#include <mqueue.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/runner/network.h"
#include "tests/test.h"

enum { LARGE = 60000, MANY = 1000 };

static char* filled(size_t size) { return memset(map_private(size + 1), 'x', size); }

static void expect_arrival(int fd, size_t size) {
  char* arrived = map_private(size);
  for (size_t done = 0; done < size;) done += OK(read(fd, arrived + done, size - done));
  EXPECT_FILLED(arrived, size, 'x');
}

static void carry(struct ends ends, size_t size) {
  EXPECT_EQ(write(ends.writer, filled(size), size), size);
  expect_arrival(ends.reader, size);
}

PROGRAM(expect_long_arguments) {
  for (int i = 0; i < 3; i++) EXPECT_EQ(strspn(arguments[i], "x"), LARGE);
}

TEST(arguments) {
  char* text = filled(LARGE);
  char** command = COMMAND("expect_long_arguments", text, text, text);
  IN_CHILD { execute(command); }
  pid_t child;
  RETURNS(posix_spawn(&child, command[0], NULL, NULL, command, environ), 0);
  EXPECT_EXIT(child, 0);
}

TEST(streams_and_datagrams) {
  carry(make_pipe(0), LARGE);
  carry(make_socket_pair(SOCK_STREAM), LARGE);
  carry(make_socket_pair(SOCK_DGRAM), LARGE);
  carry(make_socket_pair(SOCK_SEQPACKET), LARGE);
  carry(make_connection(), LARGE / 2);
  int server = loopback_socket(SOCK_DGRAM);
  carry((struct ends){server, connected_to(SOCK_DGRAM, port_of(server))}, LARGE);
}

TEST(vectors_and_copies) {
  static struct iovec pieces[IOV_MAX];
  char* text = filled(64);
  for (int i = 0; i < IOV_MAX; i++) pieces[i] = (struct iovec){text, 64};
  const long size = IOV_MAX * 64L;
  int file = open_with("file", ""), copy = open_with("copy", "");
  EXPECT_EQ(pwritev(file, pieces, IOV_MAX, 0), size);
  EXPECT_EQ(process_vm_readv(getpid(), pieces, IOV_MAX, pieces, IOV_MAX, 0), size);
  EXPECT_EQ(sendfile(copy, file, NULL, size), size);
  expect_arrival(OK(open("copy", O_RDONLY)), size);
}

TEST(descriptors) {
  static struct pollfd polls[MANY];
  int poller = OK(epoll_create1(0)), writer = make_pipe(0).writer;
  for (int i = 0; i < MANY; i++) {
    polls[i] = (struct pollfd){OK(dup(writer)), POLLOUT, 0};
    OK(epoll_ctl(poller, EPOLL_CTL_ADD, polls[i].fd, &(struct epoll_event){.events = EPOLLOUT}));
  }
  EXPECT_EQ(poll(polls, MANY, -1), MANY);
  set_limit(RLIMIT_NOFILE, 4096);
  OK(dup2(writer, 4000));
  IN_CHILD { PUT(4000, "x"); }
}

TEST(queues_and_semaphores) {
  enum { SIZE = 8192 };
  long* message = (long*)filled(sizeof(long) + SIZE);
  *message = 1;
  int queue = OK(msgget(IPC_PRIVATE, 0600));
  OK(msgsnd(queue, message, SIZE, 0));
  EXPECT_EQ(msgrcv(queue, message, SIZE, 0, 0), SIZE);
  OK(msgctl(queue, IPC_RMID, NULL));

  mqd_t named = OK(mq_open("/large_requests", O_CREAT | O_RDWR, 0600, NULL));
  OK(mq_unlink("/large_requests"));
  OK(mq_send(named, filled(SIZE), SIZE, 0));
  EXPECT_EQ(mq_receive(named, map_private(SIZE), SIZE, NULL), SIZE);

  int set = OK(semget(IPC_PRIVATE, 4 * MANY, 0600));
  OK(semctl(set, 0, GETALL, map_private(4 * MANY * sizeof(short))));
  OK(semctl(set, 0, IPC_RMID));
}

static void do_nothing(__attribute__((unused)) int index) {}

TEST(processes) {
  static gid_t groups[4 * MANY];
  for (int i = 0; i < COUNT_OF(groups); i++) groups[i] = i;
  OK(setgroups(COUNT_OF(groups), groups));
  EXPECT_EQ(getgroups(0, NULL), COUNT_OF(groups));
  for (int i = 0; i < 600; i++)
    OK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE},
                    &(timer_t){0}));
  run_threads(20, do_nothing);
  OK(open("/dev/ptmx", O_RDWR | O_NOCTTY));
}

TEST(long_report) {
  char* pages = map_private(MANY * PAGE);
  for (long i = 0; i < MANY; i += 2) OK(mprotect(pages + i * PAGE, PAGE, PROT_READ));
  FILE* report = fopen("/proc/self/maps", "r");
  int lines = 0;
  for (int letter; (letter = getc(report)) != EOF;) lines += letter == '\n';
  EXPECT_GT(lines, MANY);
}
