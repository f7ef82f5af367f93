#include "tests/test.h"

enum { ACCESS = 1, MODIFY = 2, CHANGE = 4, OLD_SECONDS = 1000000000 };

static long change_time(const char* path) { return nanoseconds_of(STAT(path).st_ctim); }

/* Dates a file in the past, and waits until the file system's clock has left its ctime behind. */
static struct stat aged(int fd) {
  OK(futimens(fd, (struct timespec[]){{OLD_SECONDS, 0}, {OLD_SECONDS, 0}}));
  struct stat status = FSTAT(fd);
  do {
    sleep_for(MILLISECOND);
    OK(chmod("clock", 0644));
  } while (change_time("clock") <= nanoseconds_of(status.st_ctim));
  return status;
}

static int times_moved(struct stat before, struct stat after) {
  return (nanoseconds_of(after.st_atim) > nanoseconds_of(before.st_atim) ? ACCESS : 0) |
         (nanoseconds_of(after.st_mtim) > nanoseconds_of(before.st_mtim) ? MODIFY : 0) |
         (nanoseconds_of(after.st_ctim) > nanoseconds_of(before.st_ctim) ? CHANGE : 0);
}

#define EXPECT_MOVES(fd, times, action)               \
  ({                                                  \
    struct stat before = aged(fd);                    \
    action;                                           \
    EXPECT_EQ(times_moved(before, FSTAT(fd)), times); \
  })

static int open_subject(void) {
  make_file("clock", "");
  return open_with("file", "text");
}

static int open_subject_directory(void) {
  open_subject();
  OK(mkdir("directory", 0755));
  return OK(open("directory", O_RDONLY));
}

TEST(new_file_is_dated_now) {
  long earliest = now_on(CLOCK_REALTIME_COARSE);
  struct stat status = FSTAT(OK(creat("file", 0600)));
  long created = nanoseconds_of(status.st_mtim);
  EXPECT_GE(created, earliest);
  EXPECT_LE(created, now_on(CLOCK_REALTIME));
  EXPECT_EQ(nanoseconds_of(status.st_atim), created);
  EXPECT_EQ(nanoseconds_of(status.st_ctim), created);
}

TEST(writing) {
  int fd = open_subject();
  EXPECT_MOVES(fd, MODIFY | CHANGE, PUT(fd, "x"));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(pwrite(fd, "x", 1, MIB)));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(ftruncate(fd, 2)));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(open("file", O_WRONLY | O_TRUNC)));
  EXPECT_MOVES(fd, 0, OK(write(fd, "", 0)));
  EXPECT_MOVES(fd, 0, OK(open("file", O_WRONLY | O_CREAT, 0600)));
}

TEST(reading) {
  int fd = open_subject();
  EXPECT_MOVES(fd, ACCESS, take(fd, 1));
  EXPECT_MOVES(fd, 0, STAT("file"));
  EXPECT_MOVES(fd, 0, take(OK(open("file", O_RDONLY | O_NOATIME)), 1));
}

TEST(changing_the_inode) {
  int fd = open_subject();
  EXPECT_MOVES(fd, CHANGE, OK(chmod("file", 0600)));
  EXPECT_MOVES(fd, CHANGE, OK(chown("file", USER, GROUP)));
  EXPECT_MOVES(fd, CHANGE, OK(link("file", "second")));
  EXPECT_MOVES(fd, CHANGE, OK(unlink("second")));
  EXPECT_MOVES(fd, CHANGE, OK(rename("file", "renamed")));
  EXPECT_MOVES(fd, 0, FAILS(link("renamed", "clock"), EEXIST));
}

TEST(changing_a_directory) {
  int fd = open_subject_directory();
  EXPECT_MOVES(fd, MODIFY | CHANGE, make_file("directory/a", ""));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(link("file", "directory/b")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(symlink("a", "directory/c")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(mkdir("directory/d", 0700)));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(rmdir("directory/d")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(unlink("directory/c")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(rename("directory/a", "directory/b")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(rename("directory/b", "outside")));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(rename("outside", "directory/b")));
}

TEST(using_a_directory) {
  int fd = open_subject_directory();
  make_file("directory/file", "");
  EXPECT_MOVES(fd, 0, make_file("directory/file", "text"));
  EXPECT_MOVES(fd, 0, FAILS(unlink("directory/missing"), ENOENT));
  EXPECT_MOVES(fd, 0, FAILS(mkdir("directory/file", 0700), EEXIST));
  EXPECT_MOVES(fd, ACCESS, listing("directory"));
}

TEST(set_time_replaces_later_one) {
  int fd = open_with("file", "");
  for (int page = 0; page < 8; page++) OK(pwrite(fd, "x", 1, page * PAGE));
  for (int number = 0; number < 100; number++) make_file(FORMAT("%d", number), "");
  const struct timespec times[] = {{-5, 123456789}, {OLD_SECONDS, 999999999}};
  for (const char* const* path = (const char*[]){"file", ".", NULL}; *path; path++) {
    OK(utimensat(AT_FDCWD, *path, times, 0));
    EXPECT_EQ(nanoseconds_of(STAT(*path).st_atim), nanoseconds_of(times[0]));
    EXPECT_EQ(nanoseconds_of(STAT(*path).st_mtim), nanoseconds_of(times[1]));
  }
}

TEST(write_replaces_future_time) {
  int fd = open_with("file", "text");
  const struct timespec future = {5000000000, 0};
  OK(futimens(fd, (struct timespec[]){future, future}));
  EXPECT_EQ(FSTAT(fd).st_mtime, future.tv_sec);
  PUT(fd, "x");
  EXPECT_LE(nanoseconds_of(FSTAT(fd).st_mtim), now_on(CLOCK_REALTIME));
}

TEST(now_and_omit) {
  int fd = open_subject();
  const struct timespec now = {0, UTIME_NOW};
  const struct timespec omit = {0, UTIME_OMIT};
  EXPECT_MOVES(fd, ACCESS | MODIFY | CHANGE, OK(futimens(fd, NULL)));
  EXPECT_MOVES(fd, ACCESS | CHANGE, OK(futimens(fd, (struct timespec[]){now, omit})));
  EXPECT_MOVES(fd, MODIFY | CHANGE, OK(futimens(fd, (struct timespec[]){omit, now})));
  EXPECT_MOVES(fd, 0, OK(futimens(fd, (struct timespec[]){omit, omit})));
  OK(symlink("file", "link"));
  EXPECT_MOVES(fd, 0, OK(utimensat(AT_FDCWD, "link", NULL, AT_SYMLINK_NOFOLLOW)));
  FAILS(futimens(fd, (struct timespec[]){{0, SECOND}, now}), EINVAL);
}

TEST(setting_needs_permission) {
  make_file("read-only", "");
  OK(fchmod(open_with("writable", ""), 0666));
  become(USER);
  FAILS(utimensat(AT_FDCWD, "read-only", NULL, 0), EACCES);
  OK(utimensat(AT_FDCWD, "writable", NULL, 0));
  FAILS(utimensat(AT_FDCWD, "writable", (struct timespec[]){{1, 0}, {1, 0}}, 0), EPERM);
}
