/* SIGURG. */
#include "tests/test.h"

TEST(goes_to_the_owner) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  block(SIGURG);
  OK(fcntl(pair.reader, F_SETOWN, getpid()));
  PUT(pair.writer, "a");
  EXPECT(!is_pending(SIGURG));
  EXPECT_EQ(send(pair.writer, "!", 1, MSG_OOB), 1);
  EXPECT(is_pending(SIGURG));
}
