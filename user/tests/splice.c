/* splice, tee and vmsplice. */
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/test.h"

TEST(from_a_file_to_a_socket) {
  int file = open_with("file", "abcdef");
  struct ends pipe = make_pipe(0), pair = make_socket_pair(SOCK_STREAM);
  off_t offset = 2;
  EXPECT_EQ(splice(file, &offset, pipe.writer, NULL, 3, 0), 3);
  EXPECT_EQ(offset, 5);
  EXPECT_EQ(splice(file, NULL, pipe.writer, NULL, 1, 0), 1);
  EXPECT_EQ(lseek(file, 0, SEEK_CUR), 1);
  EXPECT_EQ(splice(pipe.reader, NULL, pair.writer, NULL, 100, 0), 4);
  EXPECT_TEXT(take(pair.reader, 10), "cdea");
}

TEST(from_a_socket_to_a_file) {
  int file = open_with("file", "");
  struct ends pipe = make_pipe(0), pair = make_socket_pair(SOCK_STREAM);
  pid_t writer = put_when_asleep(pair.writer, "abc");
  EXPECT_EQ(splice(pair.reader, NULL, pipe.writer, NULL, 100, 0), 3);
  OK(close(pipe.writer));
  EXPECT_EXIT(writer, 0);
  EXPECT_EQ(splice(pipe.reader, NULL, file, NULL, 100, 0), 3);
  EXPECT_EQ(splice(pipe.reader, NULL, file, NULL, 100, 0), 0);
  EXPECT_TEXT(contents("file"), "abc");
}

TEST(tee_leaves_the_source) {
  struct ends first = make_pipe(0), second = make_pipe(0);
  EXPECT_EQ(vmsplice(first.writer, &(struct iovec){"abcd", 4}, 1, 0), 4);
  EXPECT_EQ(tee(first.reader, second.writer, 3, 0), 3);
  EXPECT_TEXT(take(first.reader, 10), "abcd");
  EXPECT_TEXT(take(second.reader, 10), "abc");
}

TEST(errors) {
  int file = open_with("file", "abc");
  struct ends pipe = make_pipe(0);
  FAILS(splice(pipe.reader, NULL, file, NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
  FAILS(splice(file, NULL, open_with("other", ""), NULL, 1, 0), EINVAL);
  FAILS(splice(pipe.reader, NULL, pipe.writer, NULL, 1, 0), EINVAL);
  FAILS(splice(pipe.reader, &(off_t){0}, file, NULL, 1, 0), ESPIPE);
  FAILS(splice(file, NULL, pipe.reader, NULL, 1, 0), EBADF);
  OK(close(pipe.reader));
  DIES_OF(SIGPIPE) { splice(file, NULL, pipe.writer, NULL, 1, 0); }
}

TEST(files_that_cannot_be_spliced) {
  struct ends pipe = make_pipe(0);
  int counter = OK(eventfd(1, 0));
  FAILS(splice(pipe.reader, NULL, counter, NULL, 8, 0), EINVAL);
  FAILS(splice(counter, NULL, pipe.writer, NULL, 8, 0), EINVAL);
  FAILS(splice(OK(open(".", O_RDONLY)), NULL, pipe.writer, NULL, 8, 0), EINVAL);
  FAILS(sendfile(counter, open_with("file", "12345678"), NULL, 8), EINVAL);
  EXPECT_EQ(splice(OK(open("/dev/zero", O_RDONLY)), NULL, pipe.writer, NULL, 8, 0), 8);
  EXPECT_EQ(splice(pipe.reader, NULL, OK(open("/dev/null", O_WRONLY)), NULL, 100, 0), 8);
}

TEST(a_datagram_stays_whole) {
  struct ends pipe = make_pipe(0), pair = make_socket_pair(SOCK_DGRAM);
  char* bytes = map_private(4 * PAGE);
  EXPECT_EQ(write(pair.writer, bytes, 3 * PAGE), 3 * PAGE);
  EXPECT_EQ(splice(pair.reader, NULL, pipe.writer, NULL, 4 * PAGE, 0), 3 * PAGE);
  EXPECT_EQ(splice(pipe.reader, NULL, pair.writer, NULL, 4 * PAGE, 0), 3 * PAGE);
  EXPECT_EQ(read(pair.reader, bytes, 4 * PAGE), 3 * PAGE);
}

TEST(sendfile_from_a_socket) {
  struct ends pipe = make_pipe(0), pair = make_socket_pair(SOCK_STREAM);
  PUT(pair.writer, "abc");
  FAILS(sendfile(open_with("file", ""), pair.reader, NULL, 10), EINVAL);
  EXPECT_EQ(sendfile(pipe.writer, pair.reader, NULL, 10), 3);
  EXPECT_TEXT(take(pipe.reader, 10), "abc");
}

TEST(a_full_pipe_takes_only_what_fits) {
  int file = open_with("file", "");
  OK(ftruncate(file, MIB));
  struct ends pipe = make_pipe(O_NONBLOCK);
  EXPECT_EQ(splice(file, NULL, pipe.writer, NULL, MIB, 0), 16 * PAGE);
  FAILS(sendfile(pipe.writer, file, NULL, MIB), EAGAIN);
  EXPECT_EQ(lseek(file, 0, SEEK_CUR), 16 * PAGE);
}

TEST(waiting_for_room_leaves_the_source_to_others) {
  struct ends source = make_pipe(O_NONBLOCK), sink = make_pipe(0);
  fill(sink.writer);
  PUT(source.writer, "abc");
  CHILD(splicer) {
    int reader = OK(open(FORMAT("/proc/self/fd/%d", source.reader), O_RDONLY));
    splice(reader, NULL, sink.writer, NULL, 3, 0);
  }
  await_state(splicer, 'S');
  EXPECT_TEXT(take(source.reader, 10), "abc");
  kill_and_reap(splicer);
}
