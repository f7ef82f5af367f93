/* Locks and attributes of pipes, sockets and the other files that have no name. */
#include <sys/eventfd.h>
#include <sys/file.h>

#include "tests/test.h"

TEST(flock_on_a_pipe) {
  struct ends pipe = make_pipe(0), other = make_pipe(0);
  OK(flock(pipe.reader, LOCK_EX));
  FAILS(flock(pipe.writer, LOCK_SH | LOCK_NB), EWOULDBLOCK);
  OK(flock(other.writer, LOCK_EX | LOCK_NB));
  OK(close(pipe.reader));
  OK(flock(pipe.writer, LOCK_EX | LOCK_NB));
}

TEST(record_lock_on_a_socket) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  const struct flock whole = {.l_type = F_WRLCK};
  OK(fcntl(pair.writer, F_SETLK, &whole));
  IN_CHILD {
    FAILS(fcntl(pair.writer, F_SETLK, &whole), EAGAIN);
    struct flock holder = whole;
    OK(fcntl(pair.writer, F_GETLK, &holder));
    EXPECT_EQ(holder.l_pid, test_process);
    OK(fcntl(pair.reader, F_SETLK, &whole));
  }
}

TEST(closing_either_end_releases_record_locks) {
  struct ends pipe = make_pipe(0);
  const struct flock whole = {.l_type = F_WRLCK};
  OK(fcntl(pipe.writer, F_SETLK, &whole));
  OK(close(pipe.reader));
  IN_CHILD { OK(fcntl(pipe.writer, F_SETLK, &whole)); }
}

TEST(eventfds_share_their_locks) {
  int first = OK(eventfd(0, 0)), second = OK(eventfd(0, 0));
  OK(flock(first, LOCK_EX));
  FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
  OK(close(first));
  OK(flock(second, LOCK_EX | LOCK_NB));
}

TEST(attributes_of_a_pipe) {
  struct ends pipe = make_pipe(0);
  ino_t number = FSTAT(pipe.reader).st_ino;
  const char* path = FORMAT("/proc/self/fd/%d", pipe.reader);
  OK(fchmod(pipe.writer, 0640));
  OK(chown(path, USER, GROUP));
  OK(futimens(pipe.writer, (struct timespec[]){{5, 0}, {7, 0}}));
  OK(close(pipe.writer));

  const struct stat views[] = {FSTAT(pipe.reader), STAT(path)};
  for (int index = 0; index < COUNT_OF(views); index++) {
    EXPECT_EQ(views[index].st_ino, number);
    EXPECT_EQ(views[index].st_mode, S_IFIFO | 0640);
    EXPECT_EQ(views[index].st_uid, USER);
    EXPECT_EQ(views[index].st_gid, GROUP);
    EXPECT_EQ(views[index].st_mtime, 7);
  }
  become(OTHER_USER);
  FAILS(fchmod(pipe.reader, 0666), EPERM);
}

TEST(attributes_of_a_socket) {
  struct ends pair = make_socket_pair(SOCK_DGRAM);
  OK(fchmod(pair.reader, 0600));
  EXPECT_EQ(FSTAT(pair.reader).st_mode, S_IFSOCK | 0600);
  EXPECT_EQ(FSTAT(pair.writer).st_mode, S_IFSOCK | 0777);
}
