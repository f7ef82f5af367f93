/* What the extensions promise. Their fallbacks on Linux keep the same promises. */
#include <abel.h>
#include <sys/personality.h>

#include "tests/test.h"

TEST(fstatx_gives_only_what_is_asked) {
  int fd = open_with("file", "text");
  struct stat all = FSTAT(fd);
  struct stat some;
  OK(fstatx(fd, &some, FSTATX_ALL));
  EXPECT_EQ(memcmp(&some, &all, offsetof(struct stat, st_ctim) + sizeof all.st_ctim), 0);
  OK(fstatx(fd, &some, FSTATX_TYPE | FSTATX_SIZE));
  EXPECT_EQ(some.st_mode, S_IFREG);
  EXPECT_EQ(some.st_size, 4);
  EXPECT_EQ(some.st_dev, all.st_dev);
  EXPECT_EQ(some.st_nlink | some.st_ino | some.st_blocks | some.st_mtime | some.st_ctime, 0);
  OK(fstatx(make_pipe(0).reader, &some, FSTATX_MODE));
  EXPECT_EQ(some.st_mode, 0600);
  FAILS(fstatx(fd, &some, FSTATX_ALL + 1), EINVAL);
  FAILS(fstatx(CLOSED_FD, &some, FSTATX_ALL), EBADF);
  FAILS(fstatx(fd, (struct stat*)before_hole(8), FSTATX_ALL), EFAULT);
}

TEST(statx_says_what_it_gives) {
  struct statx status;
  make_file("file", "text");
  OK(syscall(SYS_statx, AT_FDCWD, "file", 0, STATX_SIZE, &status));
  EXPECT(status.stx_mask & STATX_SIZE);
  EXPECT_EQ(status.stx_size, 4);
  EXPECT_EQ(status.stx_nlink, status.stx_mask & STATX_NLINK ? 1 : 0);
  if (abel_is_native()) EXPECT_EQ(status.stx_mask & STATX_NLINK, 0);
  FAILS(syscall(SYS_statx, AT_FDCWD, "file", 0, STATX__RESERVED, &status), EINVAL);
}

TEST(shared_link_count_stays_exact) {
  int fd = open_with("file", "");
  OK(link("file", "before"));
  EXPECT_EQ(MAY_FAIL(ioctl(fd, ABEL_IOC_SHARE_NLINK), ENOTTY), abel_is_native());
  OK(link("file", "after"));
  EXPECT_EQ(FSTAT(fd).st_nlink, 3);
}

TEST(any_descriptor_is_an_ordinary_one) {
  make_file("file", "text");
  int fd = OK(open("file", O_RDONLY | O_ANYFD | O_CLOEXEC));
  EXPECT_EQ(fcntl(fd, F_GETFL) & O_ANYFD, 0);
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  IN_CHILD { EXPECT_TEXT(take(fd, 2), "te"); }
  EXPECT_TEXT(take(fd, 2), "xt");
  int fds[2];
  OK(pipe2(fds, O_ANYFD));
  PUT(fds[1], "pipe");
  EXPECT_TEXT(take(fds[0], 10), "pipe");
  int listener = bound_socket(SOCK_STREAM, "server");
  int client = OK(socket(AF_UNIX, SOCK_STREAM | O_ANYFD, 0));
  OK(listen(listener, 1));
  OK(connect(client, ADDRESS("server")));
  PUT(OK(accept4(listener, NULL, NULL, O_ANYFD)), "socket");
  EXPECT_TEXT(take(client, 10), "socket");
}

TEST(any_descriptor_uses_every_free_one) {
  enum { LIMIT = 300 };
  bool used[LIMIT] = {true, true, true};
  set_limit(RLIMIT_NOFILE, LIMIT);
  for (int count = 3; count < LIMIT; count++) {
    bool any = count % 3 != 0;
    pin_to_cpu(count / 50);
    int fd = OK(open(".", any ? O_ANYFD : 0));
    EXPECT(fd < LIMIT && !used[fd]);
    if (!any) EXPECT_FILLED(used, fd, true);
    used[fd] = true;
  }
  FAILS(open(".", O_ANYFD), EMFILE);
}

/* O_ANYFD leaves the descriptors below this to calls that need the lowest. */
enum { FIRST_ANY_DESCRIPTOR = 64 };

static void adopt_any_descriptor_personality(void) {
  OK(close(OK(open(".", O_RDONLY)))); /* the table now knows its next free descriptor */
  OK(personality(ABEL_PERSONALITY_ANYFD));
}

static void expect_any_descriptors(int unused) {
  (void)unused;
  int fds[2];
  OK(pipe(fds));
  EXPECT_GE(fds[0], FIRST_ANY_DESCRIPTOR);
  EXPECT_GE(OK(open(".", O_RDONLY)), FIRST_ANY_DESCRIPTOR);
  EXPECT_GE(OK(socket(AF_UNIX, SOCK_STREAM, 0)), FIRST_ANY_DESCRIPTOR);
}

TEST(personality_gives_any_descriptor_to_children_and_threads) {
  if (!abel_is_native()) return;
  adopt_any_descriptor_personality();
  expect_any_descriptors(0);
  IN_CHILD { expect_any_descriptors(0); }
  run_threads(2, expect_any_descriptors);
  OK(personality(PER_LINUX));
  EXPECT_EQ(open(".", O_RDONLY), 3);
}

TEST(personality_keeps_the_lowest_for_duplicates_and_standard_streams) {
  if (!abel_is_native()) return;
  adopt_any_descriptor_personality();
  EXPECT_EQ(dup(0), 3);
  EXPECT_EQ(fcntl(0, F_DUPFD_CLOEXEC, 10), 10);
  expect_any_descriptors(0);
  for (int stream = 0; stream < 2; stream++) {
    OK(close(stream));
    EXPECT_EQ(open("/dev/null", O_RDWR), stream);
    expect_any_descriptors(0);
  }
  set_limit(RLIMIT_NOFILE, 5);
  EXPECT_EQ(open(".", O_RDONLY), 4);
  FAILS(open(".", O_RDONLY), EMFILE);
}

static struct ends make_unordered_pair(void) {
  int fds[2];
  OK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_UNORDERED | O_ANYFD, 0, fds));
  return (struct ends){fds[0], fds[1]};
}

TEST(unordered_socket_is_empty_only_on_all_cores) {
  struct ends pair = make_unordered_pair();
  for (int cpu = 0; cpu < 4; cpu++) {
    pin_to_cpu(cpu);
    PUT(pair.writer, "message");
    pin_to_cpu(cpu + 1);
    EXPECT_EQ(ready_events(pair.reader), POLLIN | POLLOUT);
    EXPECT_TEXT(take(pair.reader, 20), "message");
    FAILS(recv(pair.reader, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
  }
  pid_t writer = put_when_asleep(pair.writer, "wake");
  pin_to_cpu(1);
  EXPECT_TEXT(take(pair.reader, 20), "wake");
  EXPECT_EXIT(writer, 0);
  EXPECT_GT(fill(pair.writer), 0);
}

enum { SENDERS = 2, MESSAGES_EACH = 2000 };
static struct ends channel;
static atomic_char arrivals[SENDERS * MESSAGES_EACH];

static void send_or_receive(int index) {
  for (int count = 0; count < MESSAGES_EACH; count++) {
    int number = index * MESSAGES_EACH + count;
    if (index < SENDERS) {
      EXPECT_EQ(write(channel.writer, &number, sizeof number), sizeof number);
    } else {
      EXPECT_EQ(read(channel.reader, &number, sizeof number), sizeof number);
      arrivals[number]++;
    }
  }
}

TEST(unordered_socket_delivers_each_message_once) {
  channel = make_unordered_pair();
  run_threads(2 * SENDERS, send_or_receive);
  EXPECT_FILLED(arrivals, sizeof arrivals, 1);
}

static char* page;
static atomic_int stage;

static void unmap_or_watch(int index) {
  poke(page, 1);
  stage++;
  await_count(&stage, 2);
  if (index == 0) {
    OK(munmap_async(page, PAGE));
    EXPECT_EQ(read_fault(page), SIGSEGV);
  }
  while (read_fault(page) == 0) continue;
}

TEST(munmap_async_reaches_every_core_in_the_end) {
  page = map_private(PAGE);
  FAILS(munmap_async(page + 1, PAGE), EINVAL);
  FAILS(munmap_async(page, 0), EINVAL);
  run_threads(2, unmap_or_watch);
}

static void replace_or_watch(int index) {
  for (int round = 0; round < 50; round++) {
    poke(page + index, 1);
    stage++;
    await_count(&stage, 5 * round + 2);
    if (index == 0) {
      OK(munmap_async(page, PAGE));
      map_at(page, PAGE, READ_WRITE);
      stage++;
    }
    await_count(&stage, 5 * round + 3);
    EXPECT_EQ(peek(page + index), 0);
    stage++;
    await_count(&stage, 5 * round + 5);
  }
}

TEST(new_mapping_never_shows_an_old_page) {
  page = map_private(PAGE);
  run_threads(2, replace_or_watch);
}
