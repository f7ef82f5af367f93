/* splice, tee and vmsplice. */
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
