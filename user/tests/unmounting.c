/* What keeps a mount busy, and what becomes of one that is detached. */
#include "tests/runner/mounts.h"
#include "tests/test.h"

static void mount_with_file(void) {
  mount_tmpfs("m", 0, NULL);
  OK(mkdir("m/directory", 0755));
  make_file("m/directory/file", "text");
}

TEST(open_files_keep_it_busy) {
  const int flags[] = {O_RDONLY, O_RDWR, O_PATH};
  for (int i = 0; i < COUNT_OF(flags); i++) {
    mount_with_file();
    const int fd = OK(open("m/directory/file", flags[i]));
    OK(unlink("m/directory/file"));
    IN_CHILD { FAILS(umount("m"), EBUSY); }
    FAILS(umount2("m", MNT_FORCE), EBUSY);
    OK(close(fd));
    OK(umount("m"));
    EXPECT(!exists("m/directory"));
  }
}

TEST(mappings_keep_it_busy) {
  mount_with_file();
  const int fd = OK(open("m/directory/file", O_RDWR));
  char* mapped = map_file(fd, PAGE, MAP_PRIVATE);
  OK(close(fd));
  FAILS(umount("m"), EBUSY);
  CHILD(child) { sleep_for_ever(); }
  OK(munmap(mapped, PAGE));
  FAILS(umount("m"), EBUSY);
  kill_and_reap(child);
  OK(umount("m"));
}

TEST(directories_of_others_keep_it_busy) {
  int (*const enter[])(const char*) = {chdir, chroot};
  for (int i = 0; i < COUNT_OF(enter); i++) {
    mount_with_file();
    struct ends ready = make_pipe(0);
    CHILD(child) {
      OK(enter[i]("m/directory"));
      PUT(ready.writer, "x");
      sleep_for_ever();
    }
    take(ready.reader, 1);
    FAILS(umount("m"), EBUSY);
    EXPECT_TEXT(contents("m/directory/file"), "text");
    kill_and_reap(child);
    OK(umount("m"));
  }
}

TEST(sockets_keep_it_busy) {
  mount_tmpfs("m", 0, NULL);
  const int fd = bound_socket(SOCK_DGRAM, "m/socket");
  FAILS(umount("m"), EBUSY);
  OK(close(fd));
  OK(umount("m"));
}

TEST(submounts_keep_it_busy) {
  mount_tmpfs("m", 0, NULL);
  mount_tmpfs("m/inner", 0, NULL);
  FAILS(umount("m"), EBUSY);
  OK(umount("m/inner"));
  OK(umount("m"));
}

TEST(detached_tree_lives_for_its_users) {
  mount_with_file();
  mount_tmpfs("m/inner", 0, NULL);
  make_file("m/inner/file", "inner");
  const int directory = OK(open("m/directory", O_RDONLY)), inner = OK(open("m/inner", O_RDONLY));
  OK(umount2("m", MNT_DETACH));
  EXPECT_TEXT(listing("m"), "");
  EXPECT_TEXT(mount_details("m"), "");
  EXPECT_TEXT(mount_details("m/inner"), "");

  OK(fchdir(directory));
  EXPECT_TEXT(contents("file"), "text");
  make_file("../new", "new");
  EXPECT_TEXT(listing("../.."), "directory inner new");
  EXPECT_TEXT(listing("../inner"), "");
  EXPECT_TEXT(take(OK(openat(inner, "file", O_RDONLY)), 9), "inner");
  char path[PATH_MAX];
  OK(syscall(SYS_getcwd, path, sizeof path));
  EXPECT_TEXT(path, "(unreachable)/directory");
  FAILS(umount(".."), EINVAL);
  FAILS(BIND("..", "/tmp", 0), EINVAL);
}

TEST(expiry) {
  mount_tmpfs("m", 0, NULL);
  FAILS(umount2("m", MNT_EXPIRE | MNT_DETACH), EINVAL);
  FAILS(umount2("m", MNT_EXPIRE), EAGAIN);
  make_file("m/file", "");
  FAILS(umount2("m", MNT_EXPIRE), EAGAIN);
  OK(umount2("m", MNT_EXPIRE));
  EXPECT(!exists("m/file"));
}

TEST(errors) {
  mount_with_file();
  OK(symlink("m", "link"));
  FAILS(umount("absent"), ENOENT);
  FAILS(umount("m/directory"), EINVAL);
  FAILS(umount2("m", 0x100), EINVAL);
  FAILS(umount2("link", UMOUNT_NOFOLLOW), EINVAL);
  FAILS(rmdir("m"), EBUSY);
  FAILS(rename("m", "other"), EBUSY);
  OK(umount("link"));
}

TEST(stacked) {
  mount_with_file();
  mount_tmpfs("m", 0, NULL);
  EXPECT_TEXT(listing("m"), "");
  EXPECT_EQ(STAT("m/..").st_ino, STAT(".").st_ino);
  OK(umount("m"));
  EXPECT_TEXT(listing("m"), "directory");
  OK(umount("m"));
}

/* Whichever wins, a file that is open stays in the tree. */
static void open_or_unmount(int index) {
  for (int round = 0; round < 40; round++) {
    if (index == 0) {
      if (MAY_FAIL(umount("m"), EBUSY)) OK(BIND("source", "m", 0));
      continue;
    }
    const int fd = open("m/file", O_RDONLY);
    if (!MAY_FAIL(fd, ENOENT)) continue;
    EXPECT(exists("m/file"));
    OK(close(fd));
  }
}

TEST(races_with_open) {
  OK(mkdir("source", 0755));
  OK(mkdir("m", 0755));
  make_file("source/file", "");
  OK(BIND("source", "m", 0));
  run_threads(3, open_or_unmount);
  OK(umount("m"));
}
