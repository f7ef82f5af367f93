/* Creating, linking and removing names. */
#include "tests/test.h"

TEST(create) {
  FAILS(open("file", O_RDONLY), ENOENT);
  struct stat status = FSTAT(OK(open("file", O_WRONLY | O_CREAT, 0640)));
  EXPECT_EQ(status.st_mode, S_IFREG | 0640);
  EXPECT_EQ(status.st_nlink, 1);
  EXPECT_EQ(status.st_size, 0);
  EXPECT_EQ(status.st_ino, STAT("file").st_ino);
  EXPECT_EQ(status.st_dev, STAT(".").st_dev);
  EXPECT_TEXT(listing("."), "file");
}

TEST(create_keeps_existing_file) {
  make_file("file", "text");
  EXPECT_EQ(FSTAT(OK(open("file", O_WRONLY | O_CREAT, 0600))).st_mode, S_IFREG | 0644);
  EXPECT_TEXT(contents("file"), "text");
  FAILS(open("file", O_WRONLY | O_CREAT | O_EXCL | O_TRUNC, 0600), EEXIST);
  EXPECT_TEXT(contents("file"), "text");
  OK(creat("file", 0600));
  EXPECT_TEXT(contents("file"), "");
}

TEST(open_checks_type) {
  make_file("file", "");
  OK(mkdir("directory", 0755));
  FAILS(open("file", O_RDONLY | O_DIRECTORY), ENOTDIR);
  FAILS(open("directory", O_WRONLY), EISDIR);
  FAILS(open("directory", O_RDWR), EISDIR);
  FAILS(open("directory", O_RDONLY | O_CREAT, 0600), EISDIR);
  FAILS(open("directory", O_RDONLY | O_TRUNC), EISDIR);
  FAILS(open("directory", O_RDONLY | O_CREAT | O_EXCL, 0600), EEXIST);
  FAILS(open("new", O_RDONLY | O_CREAT | O_DIRECTORY, 0600), EINVAL);
  EXPECT(!exists("new"));
}

TEST(any_bytes_but_slash) {
  char name[] = "?x";
  for (int byte = 1; byte <= UINT8_MAX; byte++) {
    name[0] = (char)byte;
    if (byte != '/') OK(close(OK(open(name, O_WRONLY | O_CREAT | O_EXCL, 0600))));
  }
  for (int byte = 1; byte <= UINT8_MAX; byte++) {
    name[0] = (char)byte;
    if (byte != '/') OK(unlink(name));
  }
  EXPECT_TEXT(listing("."), "");
}

TEST(every_length) {
  for (int length = 1; length <= NAME_MAX; length++)
    make_file(repeated('n', length), FORMAT("%d", length));
  for (int length = 1; length <= NAME_MAX; length++) {
    EXPECT_TEXT(contents(repeated('n', length)), FORMAT("%d", length));
  }
  const char* too_long = repeated('n', NAME_MAX + 1);
  FAILS(open(too_long, O_WRONLY | O_CREAT, 0600), ENAMETOOLONG);
  FAILS(access(too_long, F_OK), ENAMETOOLONG);
  FAILS(mkdir(too_long, 0700), ENAMETOOLONG);
  FAILS(link("n", too_long), ENAMETOOLONG);
  FAILS(rename("n", too_long), ENAMETOOLONG);
  FAILS(unlink(too_long), ENAMETOOLONG);
}

TEST(hard_links) {
  int fd = open_with("first", "text");
  OK(link("first", "second"));
  EXPECT_EQ(STAT("second").st_ino, STAT("first").st_ino);
  EXPECT_EQ(FSTAT(fd).st_nlink, 2);
  PUT(fd, "n");
  OK(unlink("first"));
  EXPECT_EQ(FSTAT(fd).st_nlink, 1);
  EXPECT_TEXT(contents("second"), "next");
}

TEST(many_links) {
  enum { LINKS = 500 };
  int fd = open_with("file", "");
  for (int count = 1; count <= LINKS; count++) {
    EXPECT_EQ(FSTAT(fd).st_nlink, count);
    OK(link("file", FORMAT("%d", count)));
  }
  for (int count = LINKS; count >= 1; count--) {
    OK(unlink(FORMAT("%d", count)));
    EXPECT_EQ(FSTAT(fd).st_nlink, count);
  }
}

TEST(link_errors) {
  make_file("file", "");
  make_file("other", "");
  OK(mkdir("directory", 0755));
  FAILS(link("missing", "new"), ENOENT);
  FAILS(link("file", "other"), EEXIST);
  FAILS(link("file", "file"), EEXIST);
  FAILS(link("file", "."), EEXIST);
  FAILS(link("file", "missing/new"), ENOENT);
  FAILS(link("file", "new/"), ENOENT);
  FAILS(link("directory", "new"), EPERM);
  FAILS(linkat(AT_FDCWD, "file", AT_FDCWD, "new", AT_REMOVEDIR), EINVAL);
  EXPECT_EQ(STAT("file").st_nlink, 1);
}

TEST(unlink_errors) {
  make_file("file", "");
  OK(mkdir("directory", 0755));
  FAILS(unlink("missing"), ENOENT);
  FAILS(unlink("directory"), EISDIR);
  FAILS(unlink("."), EISDIR);
  FAILS(unlink("file/"), ENOTDIR);
  FAILS(unlinkat(AT_FDCWD, "file", AT_REMOVEDIR), ENOTDIR);
  FAILS(unlinkat(AT_FDCWD, "file", AT_SYMLINK_NOFOLLOW), EINVAL);
  EXPECT_TEXT(listing("."), "directory file");
}

TEST(open_file_outlives_its_name) {
  int fd = open_with("file", "old");
  OK(unlink("file"));
  make_file("file", "new");
  sleep_for(50 * MILLISECOND); /* long enough for any deferred free */
  EXPECT_EQ(FSTAT(fd).st_nlink, 0);
  EXPECT_NE(FSTAT(fd).st_ino, STAT("file").st_ino);
  EXPECT_EQ(pwrite(fd, "er", 2, 3), 2);
  EXPECT_TEXT(take(fd, 10), "older");
}

TEST(link_from_descriptor) {
  int fd = open_with("file", "text");
  OK(linkat(fd, "", AT_FDCWD, "second", AT_EMPTY_PATH));
  EXPECT_TEXT(contents("second"), "text");
  OK(unlink("file"));
  OK(unlink("second"));
  FAILS(linkat(fd, "", AT_FDCWD, "third", AT_EMPTY_PATH), ENOENT);
}

TEST(nameless_file) {
  int fd = OK(open(".", O_TMPFILE | O_RDWR, 0600));
  PUT(fd, "text");
  EXPECT_EQ(FSTAT(fd).st_nlink, 0);
  EXPECT_TEXT(listing("."), "");
  OK(linkat(fd, "", AT_FDCWD, "file", AT_EMPTY_PATH));
  EXPECT_EQ(FSTAT(fd).st_nlink, 1);
  EXPECT_TEXT(contents("file"), "text");
  FAILS(open(".", O_TMPFILE | O_RDONLY, 0600), EINVAL);
}

TEST(mknod) {
  OK(mknod("file", S_IFREG | 0666, 0));
  OK(mknod("fifo", S_IFIFO | 0600, 0));
  EXPECT_EQ(STAT("file").st_mode, S_IFREG | 0644);
  EXPECT_EQ(STAT("fifo").st_mode, S_IFIFO | 0600);
  FAILS(mknod("file", S_IFIFO | 0600, 0), EEXIST);
  FAILS(mknod("new", S_IFMT | 0600, 0), EINVAL);
  FAILS(mknod("new", S_IFDIR | 0600, 0), EPERM);
}
