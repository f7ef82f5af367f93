/* The options of tmpfs. */
#include "tests/runner/mounts.h"
#include "tests/test.h"

static long write_until_full(const char* path) {
  const int fd = OK(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644));
  static char bytes[3 * PAGE];
  long total = 0;
  for (long count; MAY_FAIL(count = write(fd, bytes, sizeof bytes), ENOSPC);) total += count;
  OK(close(fd));
  return total;
}

TEST(owner_and_mode) {
  mount_tmpfs("m", 0, "uid=1000,,gid=2000,mode=1750");
  const struct stat root = STAT("m");
  EXPECT_EQ(root.st_uid, USER);
  EXPECT_EQ(root.st_gid, GROUP);
  EXPECT_EQ(root.st_mode, S_IFDIR | 01750);
  EXPECT(strstr(mount_details("m"), ",mode=1750,uid=1000,gid=2000"));
  OK(umount("m"));
}

TEST(bad_ones) {
  OK(mkdir("m", 0755));
  const char* const bad[] = {"nonsense", "nonsense=1", "size",    "size=1x", "size=1m,other",
                             "mode=8",   "mode=",      "uid=one", "gid=-1",  "nr_inodes=1%"};
  for (int i = 0; i < COUNT_OF(bad); i++) FAILS(mount("", "m", "tmpfs", 0, bad[i]), EINVAL);
  FAILS(mount("", "m", "proc", 0, "nonsense"), EINVAL);
  EXPECT_EQ(STAT("m").st_dev, STAT(".").st_dev);
}

TEST(forms_of_size) {
  const char* const forms[] = {"size=64k", "size=64K", "size=61441", "size=0x10000",
                               "nr_blocks=16"};
  for (int i = 0; i < COUNT_OF(forms); i++) {
    mount_tmpfs("m", 0, forms[i]);
    EXPECT_EQ(STATFS("m").f_blocks, 16);
    EXPECT(strstr(mount_details("m"), ",size=64k"));
    OK(umount("m"));
  }
  mount_tmpfs("m", 0, "size=50%");
  EXPECT_LE(labs((long)STATFS("m").f_blocks - sysconf(_SC_PHYS_PAGES) / 2), 1);
  OK(umount("m"));
}

TEST(size_limits_every_way_to_a_page) {
  mount_tmpfs("m", 0, "size=64k");
  EXPECT_EQ(write_until_full("m/full"), 16 * PAGE);
  EXPECT_EQ(STATFS("m").f_bfree, 0);
  const int fd = open_with("m/sparse", "");
  OK(ftruncate(fd, MIB));
  FAILS(pwrite(fd, "x", 1, PAGE), ENOSPC);
  FAILS(fallocate(fd, 0, 0, PAGE), ENOSPC);
  char* mapped = map_file(fd, MIB, MAP_SHARED);
  EXPECT_EQ(write_fault(mapped), SIGBUS);

  OK(truncate("m/full", 14 * PAGE));
  FAILS(fallocate(fd, 0, 0, 3 * PAGE), ENOSPC);
  EXPECT_EQ(FSTAT(fd).st_blocks, 0);
  OK(fallocate(fd, 0, 0, 2 * PAGE));
  OK(fallocate(fd, 0, 0, 2 * PAGE));
  EXPECT_EQ(write_fault(mapped), 0);
  OK(umount2("m", MNT_DETACH));
}

TEST(space_comes_back_at_once) {
  mount_tmpfs("m", 0, "size=4m");
  for (int round = 0; round < 3; round++) {
    EXPECT_EQ(write_until_full("m/file"), 4 * MIB);
    OK(unlink("m/file"));
  }
  EXPECT_EQ(STATFS("m").f_bfree, 4 * MIB / PAGE);
  EXPECT_EQ(write_until_full("m/file"), 4 * MIB);
  const int fd = OK(open("m/file", O_RDONLY));
  OK(unlink("m/file"));
  EXPECT_EQ(write_until_full("m/other"), 0);
  OK(close(fd));
  EXPECT_EQ(write_until_full("m/other"), 4 * MIB);
  OK(umount("m"));
}

static atomic_long written;
static void write_own_file(int index) { written += write_until_full(FORMAT("m/%d", index)); }

TEST(size_is_exact_among_cores) {
  mount_tmpfs("m", 0, "size=1001k");
  run_threads(4, write_own_file);
  EXPECT_EQ(written, 251 * PAGE);
  OK(umount("m"));
}

TEST(inodes) {
  mount_tmpfs("m", 0, "nr_inodes=4");
  EXPECT_EQ(STATFS("m").f_files, 4);
  make_file("m/file", "");
  OK(mkdir("m/directory", 0755));
  OK(link("m/file", "m/link"));
  EXPECT_EQ(STATFS("m").f_ffree, 0);
  FAILS(creat("m/new", 0644), ENOSPC);
  FAILS(symlink("file", "m/new"), ENOSPC);
  FAILS(link("m/file", "m/new"), ENOSPC);
  OK(rename("m/link", "m/directory/link"));
  OK(unlink("m/directory/link"));
  OK(mkfifo("m/new", 0644));
  OK(umount("m"));
}

TEST(remount) {
  mount_tmpfs("m", 0, "size=64k,nr_inodes=10");
  EXPECT_EQ(write_until_full("m/file"), 16 * PAGE);
  FAILS(REMOUNT("m", 0, "size=32k"), EINVAL);
  FAILS(REMOUNT("m", 0, "size=1m,nr_inodes=1"), EINVAL);
  FAILS(REMOUNT("m", MS_RDONLY, "nonsense"), EINVAL);
  EXPECT_EQ(write_until_full("m/file"), 0);
  OK(REMOUNT("m", 0, "size=128k"));
  EXPECT_EQ(write_until_full("m/file"), 16 * PAGE);
  EXPECT_EQ(STATFS("m").f_files, 10);
  OK(unlink("m/file"));
  OK(REMOUNT("m", 0, "size=8k"));
  EXPECT_EQ(write_until_full("m/file"), 2 * PAGE);
  OK(mkdir("m/directory", 0755));
  FAILS(REMOUNT("m/directory", 0, NULL), EINVAL);
  OK(umount("m"));
}
