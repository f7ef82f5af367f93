#include <linux/fs.h>

#include "tests/test.h"

TEST(file) {
  int fd = open_with("old", "text");
  OK(mkdir("directory", 0755));
  OK(rename("old", "new"));
  EXPECT_TEXT(listing("."), "directory new");
  OK(rename("new", "directory/moved"));
  EXPECT_TEXT(listing("."), "directory");
  EXPECT_EQ(STAT("directory/moved").st_ino, FSTAT(fd).st_ino);
  EXPECT_EQ(FSTAT(fd).st_nlink, 1);
}

TEST(replaces_file) {
  make_file("source", "source");
  int replaced = open_with("target", "target");
  OK(rename("source", "target"));
  EXPECT_TEXT(listing("."), "target");
  EXPECT_TEXT(contents("target"), "source");
  EXPECT_EQ(FSTAT(replaced).st_nlink, 0);
  EXPECT_TEXT(take(replaced, 10), "target");
}

TEST(same_file_does_nothing) {
  make_file("first", "");
  OK(link("first", "second"));
  OK(mkdir("full", 0755));
  make_file("full/file", "");
  OK(rename("first", "first"));
  OK(rename("first", "second"));
  OK(rename("full", "./full"));
  EXPECT_TEXT(listing("."), "first full second");
  EXPECT_EQ(STAT("first").st_nlink, 2);
  FAILS(rename("missing", "missing"), ENOENT);
}

TEST(directory_changes_parent) {
  OK(mkdir("from", 0755));
  OK(mkdir("to", 0755));
  OK(mkdir("from/child", 0755));
  make_file("from/child/file", "text");
  int child = OK(open("from/child", O_RDONLY));
  OK(rename("from/child/", "to/moved/"));
  EXPECT_TEXT(contents("to/moved/file"), "text");
  EXPECT_EQ(FSTAT(OK(openat(child, "..", O_RDONLY))).st_ino, STAT("to").st_ino);
  EXPECT_EQ(STAT("from").st_nlink, 2);
  EXPECT_EQ(STAT("to").st_nlink, 3);
}

TEST(replaces_empty_directory) {
  OK(mkdir("source", 0755));
  OK(mkdir("target", 0755));
  make_file("source/file", "");
  int replaced = OK(open("target", O_RDONLY));
  OK(rename("source", "target"));
  EXPECT_TEXT(listing("target"), "file");
  EXPECT_EQ(STAT(".").st_nlink, 3);
  EXPECT_EQ(FSTAT(replaced).st_nlink, 0);
  FAILS(openat(replaced, "new", O_WRONLY | O_CREAT, 0600), ENOENT);
}

TEST(errors) {
  make_file("file", "");
  OK(mkdir("empty", 0755));
  OK(mkdir("full", 0755));
  make_file("full/file", "");
  FAILS(rename("missing", "file"), ENOENT);
  FAILS(rename("file", "missing/new"), ENOENT);
  FAILS(rename("file", ""), ENOENT);
  FAILS(rename("file", "empty"), EISDIR);
  FAILS(rename("empty", "file"), ENOTDIR);
  FAILS(rename("empty", "full"), ENOTEMPTY);
  FAILS(rename("file/", "new"), ENOTDIR);
  FAILS(rename("file", "new/"), ENOTDIR);
  FAILS(rename("empty/.", "new"), EBUSY);
  FAILS(rename("empty", "full/.."), EBUSY);
  EXPECT_TEXT(listing("."), "empty file full");
}

TEST(cannot_make_a_loop) {
  OK(mkdir("a", 0755));
  OK(mkdir("a/b", 0755));
  OK(mkdir("a/b/c", 0755));
  FAILS(rename("a", "a/new"), EINVAL);
  FAILS(rename("a", "a/b"), EINVAL);
  FAILS(rename("a", "a/b/c/new"), EINVAL);
  FAILS(rename("a/b/c", "a"), ENOTEMPTY);
  FAILS(rename("a/b", "a"), ENOTEMPTY);
  EXPECT(exists("a/b/c"));
}

TEST(does_not_follow_symbolic_links) {
  make_file("file", "text");
  make_file("other", "other");
  OK(symlink("file", "link"));
  OK(rename("link", "moved"));
  EXPECT_TEXT(link_target("moved"), "file");
  OK(rename("other", "moved"));
  EXPECT(S_ISREG(LSTAT("moved").st_mode));
  EXPECT_TEXT(contents("file"), "text");
}

TEST(no_replace) {
  make_file("first", "1");
  make_file("second", "2");
  FAILS(rename_with("first", "second", RENAME_NOREPLACE), EEXIST);
  FAILS(rename_with("first", "first", RENAME_NOREPLACE), EEXIST);
  OK(rename_with("first", "third", RENAME_NOREPLACE));
  EXPECT_TEXT(listing("."), "second third");
  FAILS(rename_with("second", "third", RENAME_NOREPLACE | RENAME_EXCHANGE), EINVAL);
  FAILS(rename_with("second", "third", 1 << 20), EINVAL);
}

TEST(exchange) {
  OK(mkdir("parent", 0755));
  OK(mkdir("parent/inner", 0755));
  make_file("outer", "text");
  FAILS(rename_with("outer", "missing", RENAME_EXCHANGE), ENOENT);
  FAILS(rename_with("parent/inner", "parent", RENAME_EXCHANGE), EINVAL);
  OK(rename_with("outer", "parent/inner", RENAME_EXCHANGE));
  EXPECT_TEXT(contents("parent/inner"), "text");
  EXPECT_EQ(STAT("outer/..").st_ino, STAT(".").st_ino);
  EXPECT_EQ(STAT("parent").st_nlink, 2);
  EXPECT_EQ(STAT(".").st_nlink, 4);
}

TEST(into_itself_is_noticed_before_the_kind_of_target) {
  OK(mkdir("directory", 0755));
  make_file("directory/file", "");
  FAILS(rename("directory", "directory/file"), EINVAL);
}

TEST(names_of_proc_stay_put) {
  FAILS(rename_with("/proc/self/stat", "/proc/self/status", RENAME_NOREPLACE), EEXIST);
  EXPECT_EQ(rename("/proc/self/stat", "/proc/self/status"), -1);
}
