/* The flags of chattr. */
#include <sys/xattr.h>

#include "tests/runner/mounts.h"
#include "tests/test.h"

#define GET_FLAGS _IOR('f', 1, long)
#define SET_FLAGS _IOW('f', 2, long)
enum { SECURE_REMOVAL = 1, IMMUTABLE = 0x10, APPEND_ONLY = 0x20, NO_DUMP = 0x40 };

static int set_flags(const char* path, int flags) {
  return ioctl(OK(open(path, O_RDONLY)), (int)SET_FLAGS, &flags);
}

/* On a tmpfs of its own, which takes the files away whatever their flags. */
static void make_files(void) {
  enter_new_tmpfs();
  make_file("a", "text");
  make_file("b", "");
}

static void expect_fixed_but_for_appending(void) {
  FAILS(open("a", O_WRONLY), EPERM);
  FAILS(open("a", O_WRONLY | O_APPEND | O_TRUNC), EPERM);
  FAILS(truncate("a", 0), EPERM);
  FAILS(unlink("a"), EPERM);
  FAILS(link("a", "c"), EPERM);
  FAILS(rename("a", "c"), EPERM);
  FAILS(rename("b", "a"), EPERM);
  FAILS(chmod("a", 0600), EPERM);
  FAILS(chown("a", USER, -1), EPERM);
  FAILS(utimes("a", (struct timeval[2]){{1, 0}, {1, 0}}), EPERM);
  FAILS(setxattr("a", "user.a", "x", 1, 0), EPERM);
  EXPECT_TEXT(contents("a"), "text");
}

TEST(immutable_file) {
  make_files();
  OK(set_flags("a", IMMUTABLE));
  expect_fixed_but_for_appending();
  FAILS(open("a", O_WRONLY | O_APPEND), EPERM);
  FAILS(access("a", W_OK), EPERM);
  FAILS(utimes("a", NULL), EPERM);
  OK(set_flags("a", 0));
  OK(unlink("a"));
}

TEST(append_only_file) {
  make_files();
  OK(set_flags("a", APPEND_ONLY));
  expect_fixed_but_for_appending();
  OK(utimes("a", NULL));
  int fd = OK(open("a", O_RDWR | O_APPEND));
  EXPECT_EQ(pwrite(fd, "!", 1, 0), 1);
  FAILS(fcntl(fd, F_SETFL, 0), EPERM);
  FAILS(ftruncate(fd, 0), EPERM);
  FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1), EPERM);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), EACCES);
  EXPECT_TEXT(contents("a"), "text!");
}

TEST(directories) {
  make_files();
  OK(set_flags(".", APPEND_ONLY));
  make_file("c", "");
  FAILS(unlink("c"), EPERM);
  FAILS(rename("c", "d"), EPERM);
  OK(set_flags(".", IMMUTABLE));
  FAILS(open("d", O_CREAT, 0644), EPERM);
  FAILS(mkdir("d", 0755), EPERM);
  FAILS(link("a", "d"), EPERM);
  make_file("a", "other");
  EXPECT_TEXT(listing("."), "a b c");
}

TEST(reading_and_setting) {
  make_files();
  OK(set_flags("a", APPEND_ONLY | NO_DUMP));
  int flags = 0;
  OK(ioctl(OK(open("a", O_RDONLY)), (int)GET_FLAGS, &flags));
  EXPECT_EQ(flags, APPEND_ONLY | NO_DUMP);
  struct statx status;
  OK(syscall(SYS_statx, AT_FDCWD, "a", 0, 0, &status));
  EXPECT_EQ(status.stx_attributes & status.stx_attributes_mask, APPEND_ONLY | NO_DUMP);
  FAILS(set_flags("b", SECURE_REMOVAL), EOPNOTSUPP);
  OK(chown("b", USER, -1));
  become(USER);
  FAILS(set_flags("a", APPEND_ONLY), EPERM);
  FAILS(set_flags("b", IMMUTABLE), EPERM);
  OK(set_flags("b", NO_DUMP));
}
