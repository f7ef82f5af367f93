/* Bind mounts, moves, and where a mount can go. */
#include "tests/runner/mounts.h"
#include "tests/test.h"

static void make_source_and_target(void) {
  mount_tmpfs("m", 0, NULL);
  OK(chdir("m"));
  OK(mkdir("source", 0755));
  OK(mkdir("target", 0755));
  make_file("source/file", "text");
}

static void finish(void) { OK(umount2(".", MNT_DETACH)); }

TEST(directory) {
  make_source_and_target();
  OK(BIND("source", "target", 0));
  make_file("target/new", "");
  EXPECT_TEXT(listing("source"), "file new");
  EXPECT_EQ(STAT("target/file").st_ino, STAT("source/file").st_ino);
  EXPECT_EQ(STAT("target/..").st_ino, STAT(".").st_ino);
  FAILS(rename("source/file", "target/other"), EXDEV);
  FAILS(link("source/file", "target/other"), EXDEV);
  EXPECT(strncmp(mount_details("target"), "/source ", 8) == 0);

  const int fd = OK(open("target/file", O_RDONLY));
  EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", fd)), absolute("target/file"));
  FAILS(umount("target"), EBUSY);
  OK(close(fd));
  OK(open("source/file", O_RDONLY));
  OK(umount("target"));
  EXPECT_TEXT(listing("target"), "");
  finish();
}

TEST(file) {
  make_source_and_target();
  make_file("other", "other");
  FAILS(BIND("source/file", "target", 0), ENOTDIR);
  FAILS(BIND("source", "other", 0), ENOTDIR);
  FAILS(mount("", "other", "tmpfs", 0, NULL), ENOTDIR);
  OK(link("other", "link"));
  OK(BIND("source/file", "other", 0));
  EXPECT_TEXT(contents("other"), "text");
  EXPECT_TEXT(contents("link"), "other");
  FAILS(unlink("other"), EBUSY);
  FAILS(rename("other", "new"), EBUSY);
  OK(unlink("source/file"));
  EXPECT_TEXT(contents("other"), "text");
  OK(umount("other"));
  EXPECT_TEXT(contents("other"), "other");
  finish();
}

TEST(outlives_its_source) {
  make_source_and_target();
  mount_tmpfs("source", 0, NULL);
  make_file("source/inner", "inner");
  OK(BIND("source", "target", 0));
  OK(umount("source"));
  EXPECT_TEXT(contents("target/inner"), "inner");
  finish();
}

TEST(flags_are_its_own) {
  make_source_and_target();
  OK(BIND("source", "target", 0));
  const int writer = OK(open("source/file", O_WRONLY));
  OK(REMOUNT("target", MS_BIND | MS_RDONLY, NULL));
  FAILS(open("target/file", O_WRONLY), EROFS);
  PUT(writer, "next");
  EXPECT_TEXT(contents("target/file"), "next");

  OK(REMOUNT("target", MS_BIND, NULL));
  FAILS(REMOUNT("target", MS_RDONLY, NULL), EBUSY);
  OK(close(writer));
  OK(REMOUNT("target", MS_RDONLY, NULL));
  FAILS(open("source/file", O_WRONLY), EROFS);
  finish();
}

TEST(submounts) {
  make_source_and_target();
  const char* const points[] = {"source/a", "source/a/b", "source/c", "source/d", "outside"};
  for (int i = 0; i < COUNT_OF(points); i++) {
    mount_tmpfs(points[i], 0, NULL);
    make_file(FORMAT("%s/mark", points[i]), points[i]);
  }
  OK(mount(NULL, "source/c", NULL, MS_UNBINDABLE, NULL));
  FAILS(BIND("source/c", "target", 0), EINVAL);

  OK(BIND("source", "target", 0));
  EXPECT_TEXT(listing("target/a"), "");
  OK(umount("target"));
  OK(BIND("source", "target", MS_REC));
  EXPECT_TEXT(contents("target/a/b/mark"), "source/a/b");
  EXPECT_TEXT(contents("target/d/mark"), "source/d");
  EXPECT_TEXT(listing("target/c"), "");
  OK(umount("target/a/b"));
  EXPECT(exists("source/a/b/mark"));

  OK(mount(NULL, "source/c", NULL, MS_PRIVATE, NULL));
  OK(BIND("source/c", "target/c", 0));
  FAILS(mount(NULL, "source", NULL, MS_PRIVATE, NULL), EINVAL);
  finish();
}

TEST(into_itself) {
  make_source_and_target();
  OK(BIND(".", "target", MS_REC));
  EXPECT_TEXT(contents("target/source/file"), "text");
  EXPECT_TEXT(listing("target/target"), "");
  finish();
}

TEST(cannot_be_climbed_out_of) {
  make_source_and_target();
  OK(mkdir("source/inner", 0755));
  OK(BIND("source", "target", 0));
  const int inner = OK(open("target/inner", O_RDONLY));
  OK(rename("source/inner", "escaped"));
  FAILS(openat(inner, "..", O_RDONLY), ENOENT);
  finish();
}

TEST(move) {
  make_source_and_target();
  FAILS(mount("source", "target", NULL, MS_MOVE, NULL), EINVAL);
  mount_tmpfs("source", 0, NULL);
  mount_tmpfs("source/inner", 0, NULL);
  const int fd = open_with("source/inner/file", "inner");
  FAILS(mount("source", "source/inner", NULL, MS_MOVE, NULL), ELOOP);
  OK(mount("source", "target", NULL, MS_MOVE, NULL));
  EXPECT_TEXT(listing("source"), "file");
  EXPECT_TEXT(contents("target/inner/file"), "inner");
  EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", fd)), absolute("target/inner/file"));
  finish();
}

TEST(follows_a_renamed_parent) {
  make_source_and_target();
  mount_tmpfs("source/point", 0, NULL);
  OK(rename("source", "moved"));
  EXPECT(*mount_details("moved/point"));
  finish();
}

TEST(over_synthetic_directories_and_files) {
  make_source_and_target();
  OK(mount("proc", "target", "proc", 0, NULL));
  OK(BIND("source", "target/sys/kernel", 0));
  OK(BIND("source/file", "target/version", 0));
  EXPECT_TEXT(contents("target/sys/kernel/../kernel/file"), "text");
  EXPECT_TEXT(contents("target/version"), "text");
  EXPECT(exists("/proc/sys/kernel/hostname"));
  OK(umount("target/sys/kernel"));
  EXPECT(exists("target/sys/kernel/hostname"));
  finish();
}

TEST(over_the_working_directory_and_the_root) {
  make_source_and_target();
  IN_CHILD {
    OK(chroot("source"));
    OK(chdir("/"));
    OK(mount("", "/", "tmpfs", 0, NULL));
    EXPECT_TEXT(listing("/"), "file");
    EXPECT_TEXT(listing("/.."), "");
  }
  EXPECT_TEXT(listing("source"), "");
  OK(mkdir("gone", 0755));
  const int gone = OK(open("gone", O_RDONLY));
  OK(rmdir("gone"));
  FAILS(mount("", FORMAT("/proc/self/fd/%d", gone), "tmpfs", 0, NULL), ENOENT);
  finish();
}
