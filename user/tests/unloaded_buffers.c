/* Transfers whose buffer is a mapped file, with pages that have yet to be loaded. */
#include <mqueue.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <termios.h>

#include "tests/runner/network.h"
#include "tests/test.h"

enum { SIZE = 80 * PAGE };

static char byte_at(long offset) { return (char)(offset % 251); }

/* Linux has no slowfs, and there the pages are merely not mapped yet. */
static char* map_unloaded(void) {
  OK(mkdir("slow", 0755));
  if (!MAY_FAIL(mount("none", "slow", "slowfs", 0, "delay=20"), ENODEV)) {
    OK(mount("none", "slow", "tmpfs", 0, NULL));
  }
  char* bytes = map_private(SIZE);
  for (long i = 0; i < SIZE; i++) bytes[i] = byte_at(i);
  EXPECT_EQ(write(open_with("slow/file", ""), bytes, SIZE), SIZE);
  char* mapped = map_file(OK(open("slow/file", O_RDWR)), SIZE, MAP_PRIVATE);
  OK(umount2("slow", MNT_DETACH));
  OK(rmdir("slow"));
  return mapped;
}

static void expect_pattern(const char* bytes, long offset, long size) {
  for (long i = 0; i < size; i++) EXPECT_EQ(bytes[i], byte_at(offset + i));
}

/* The reader's buffer is not loaded either. */
static void expect_whole_transfer(struct ends ends) {
  char *from = map_unloaded(), *to = map_unloaded();
  CHILD(writer) { EXPECT_EQ(write(ends.writer, from + 1, SIZE - 1), SIZE - 1); }
  for (long done = 0; done < SIZE - 1;) done += OK(read(ends.reader, to + done, SIZE - 1 - done));
  EXPECT_EXIT(writer, 0);
  expect_pattern(to, 1, SIZE - 1);
  EXPECT(!(ready_events(ends.reader) & POLLIN));
}

TEST(pipe) { expect_whole_transfer(make_pipe(0)); }
TEST(unix_stream) { expect_whole_transfer(make_socket_pair(SOCK_STREAM)); }
TEST(tcp) { expect_whole_transfer(make_connection()); }

TEST(terminal) {
  int master, slave;
  struct termios raw = {0};
  cfmakeraw(&raw);
  MAY_FAIL(mkdir("/dev/pts", 0755), EEXIST);
  if (!exists("/dev/pts/ptmx")) OK(mount("devpts", "/dev/pts", "devpts", 0, NULL));
  OK(openpty(&master, &slave, NULL, &raw, NULL));
  expect_whole_transfer((struct ends){.reader = master, .writer = slave});
  expect_whole_transfer((struct ends){.reader = slave, .writer = master});
}

TEST(each_datagram_is_sent_once) {
  enum { COUNT = 5, STRIDE = SIZE / COUNT };
  struct ends pair = make_socket_pair(SOCK_DGRAM | SOCK_NONBLOCK);
  char *from = map_unloaded(), got[100];
  struct iovec vectors[COUNT];
  struct mmsghdr messages[COUNT];
  for (long i = 0; i < COUNT; i++) {
    vectors[i] = (struct iovec){from + i * STRIDE, sizeof got};
    messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &vectors[i], .msg_iovlen = 1}};
  }
  EXPECT_EQ(syscall(SYS_sendmmsg, pair.writer, messages, COUNT, 0), COUNT);
  for (long i = 0; i < COUNT; i++) {
    EXPECT_EQ(read(pair.reader, got, sizeof got), sizeof got);
    expect_pattern(got, i * STRIDE, sizeof got);
  }
  FAILS(read(pair.reader, got, sizeof got), EAGAIN);
}

TEST(each_message_is_queued_once) {
  char *from = map_unloaded(), *to = map_unloaded();
  mqd_t queue = OK(mq_open("/unloaded", O_RDWR | O_CREAT | O_NONBLOCK, 0600, NULL));
  OK(mq_unlink("/unloaded"));
  OK(mq_send(queue, from + 1, PAGE, 0));
  EXPECT_EQ(mq_receive(queue, to, SIZE, NULL), PAGE);
  expect_pattern(to, 1, PAGE);
  FAILS(mq_receive(queue, to, SIZE, NULL), EAGAIN);

  /* The pattern's first bytes make a positive type. */
  from = map_unloaded() + 1, to = map_unloaded();
  int id = OK(msgget(IPC_PRIVATE, 0600));
  OK(msgsnd(id, from, PAGE, 0));
  EXPECT_EQ(msgrcv(id, to, PAGE, 0, 0), PAGE);
  expect_pattern(to, 1, PAGE);
  FAILS(msgrcv(id, to, PAGE, 0, IPC_NOWAIT), ENOMSG);
  OK(msgctl(id, IPC_RMID, NULL));
}

TEST(an_edge_is_reported_once) {
  struct epoll_event* events = (struct epoll_event*)map_unloaded();
  int epoll = OK(epoll_create1(0)), counter = OK(eventfd(1, 0));
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, counter,
               &(struct epoll_event){EPOLLIN | EPOLLET, {.u64 = 7}}));
  EXPECT_EQ(epoll_wait(epoll, events, 2, 0), 1);
  EXPECT_EQ(events[0].data.u64, 7);
  EXPECT_EQ(epoll_wait(epoll, events, 2, 0), 0);
}
