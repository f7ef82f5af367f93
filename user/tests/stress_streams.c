/* Pipes and stream sockets, with writes and reads of every size racing on several CPUs. */
#include <sys/epoll.h>

#include "tests/runner/network.h"
#include "tests/test.h"

enum { TOTAL = 4 * MIB, LARGEST = 20000, PERIOD = 251 };

static struct ends ends;
static unsigned char pattern[LARGEST + PERIOD];

static long random_size(unsigned* seed) {
  static const int limits[] = {4, 40, 40, 1500, 1500, 5000, LARGEST};
  int limit = limits[rand_r(seed) % COUNT_OF(limits)];
  return 1 + rand_r(seed) % limit;
}

static void write_pattern(unsigned seed) {
  for (long done = 0; done < TOTAL;) {
    long size = random_size(&seed);
    done += OK(write(ends.writer, pattern + done % PERIOD, MIN(size, TOTAL - done)));
  }
  OK(close(ends.writer));
}

/* It hangs if an edge is lost. */
static void read_pattern(unsigned seed) {
  static unsigned char bytes[LARGEST];
  int epoll = OK(epoll_create1(0));
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends.reader, &event));
  OK(fcntl(ends.reader, F_SETFL, O_NONBLOCK));
  long done = 0;
  for (long size; (size = read(ends.reader, bytes, random_size(&seed)));) {
    if (MAY_FAIL(size, EAGAIN)) {
      EXPECT_EQ(memcmp(bytes, pattern + done % PERIOD, size), 0);
      done += size;
    } else {
      EXPECT_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    }
  }
  EXPECT_EQ(done, TOTAL);
}

static void write_or_read(int index) { (index ? read_pattern : write_pattern)(test_seed + index); }

static void transfer_through(struct ends chosen) {
  for (int index = 0; index < COUNT_OF(pattern); index++) pattern[index] = index % PERIOD;
  ends = chosen;
  run_threads(2, write_or_read);
}

TEST(pipe) { transfer_through(make_pipe(0)); }
TEST(unix_socket) { transfer_through(make_socket_pair(SOCK_STREAM)); }
TEST(tcp) { transfer_through(make_connection()); }

enum { WRITERS = 3, READERS = 3, RECORDS = 2000, RECORD_SIZE = 100 };
static atomic_int received[WRITERS];

static void pass_records(int index) {
  char record[RECORD_SIZE];
  for (int count = 0; count < RECORDS; count++) {
    if (index < WRITERS) {
      memset(record, index, sizeof record);
      EXPECT_EQ(write(ends.writer, record, sizeof record), sizeof record);
    } else {
      EXPECT_EQ(read(ends.reader, record, sizeof record), sizeof record);
      EXPECT_FILLED(record, sizeof record, record[0]);
      received[(int)record[0]]++;
    }
  }
}

TEST(small_writes_stay_whole) {
  ends = make_pipe(0);
  run_threads(WRITERS + READERS, pass_records);
  for (int index = 0; index < WRITERS; index++) EXPECT_EQ(received[index], RECORDS);
}

static int shared_epoll;

static void pass_tokens(int index) {
  for (int count = 0; count < RECORDS; count++) {
    if (index < WRITERS) {
      PUT(ends.writer, "x");
      continue;
    }
    while (!MAY_FAIL(read(ends.reader, &(char){0}, 1), EAGAIN))
      EXPECT_EQ(epoll_wait(shared_epoll, &(struct epoll_event){0}, 1, -1), 1);
  }
}

TEST(no_waiter_on_an_epoll_is_forgotten) {
  ends = make_pipe(O_NONBLOCK);
  shared_epoll = OK(epoll_create1(0));
  OK(epoll_ctl(shared_epoll, EPOLL_CTL_ADD, ends.reader, &(struct epoll_event){.events = EPOLLIN}));
  run_threads(WRITERS + READERS, pass_tokens);
}
