/* Mount namespaces, and pivot_root. */
#include <sched.h>

#include "tests/runner/mounts.h"
#include "tests/runner/privileges.h"
#include "tests/test.h"

static void have_own_mounts(void) {
  OK(unshare(CLONE_NEWNS));
  OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

static long pivot_root(const char* root, const char* old) {
  return syscall(SYS_pivot_root, root, old);
}

TEST(changes_stay_inside) {
  have_own_mounts();
  mount_tmpfs("outer", 0, NULL);
  make_file("outer/file", "");
  IN_CHILD {
    have_own_mounts();
    make_file("outer/shared", "");
    OK(REMOUNT("outer", MS_BIND | MS_RDONLY, NULL));
    OK(umount("outer"));
    EXPECT_TEXT(mount_details("outer"), "");
    mount_tmpfs("inner", 0, NULL);
    make_file("inner/file", "");
    EXPECT(strstr(mount_details("inner"), "tmpfs"));
  }
  OK(unlink("outer/file"));
  EXPECT_TEXT(listing("outer"), "shared");
  EXPECT_TEXT(listing("inner"), "");
  EXPECT_TEXT(mount_details("inner"), "");
}

TEST(another_cannot_be_changed_and_pins_nothing) {
  struct ends ready = make_pipe(0);
  CHILD(child) {
    have_own_mounts();
    mount_tmpfs("inner", 0, NULL);
    make_file("inner/file", "text");
    FAILS(rmdir("inner"), EBUSY);
    PUT(ready.writer, "x");
    sleep_for_ever();
  }
  take(ready.reader, 1);
  const char* theirs = FORMAT("/proc/%d/cwd/inner", child);
  EXPECT_TEXT(listing(theirs), "file");
  FAILS(umount(theirs), EINVAL);
  FAILS(mount("none", theirs, "tmpfs", 0, NULL), EINVAL);
  FAILS(BIND(theirs, "inner", 0), EINVAL);
  OK(rmdir("inner"));
  EXPECT(!strstr(contents(FORMAT("/proc/%d/mounts", child)), "inner"));
  kill_and_reap(child);
}

TEST(joining_starts_at_the_top) {
  int first = OK(open("/proc/self/ns/mnt", O_RDONLY));
  const char* inner = strdupa(absolute("inner"));
  have_own_mounts();
  mount_tmpfs("inner", 0, NULL);
  make_file("inner/file", "");
  make_file("self", "");
  FAILS(BIND("/proc/self/ns/mnt", "self", 0), EINVAL);
  int second = OK(open("/proc/self/ns/mnt", O_RDONLY));
  OK(setns(first, CLONE_NEWNS));
  EXPECT_TEXT(absolute(""), "//");
  EXPECT_TEXT(listing(inner), "");
  OK(setns(second, CLONE_NEWNS));
  EXPECT_TEXT(listing(inner), "file");
}

/* Linux cannot pivot away from the file system that it booted with. */
static void start_in_a_mount(void) {
  have_own_mounts();
  mount_tmpfs("first", 0, NULL);
  OK(chroot("first"));
  OK(chdir("/"));
  make_file("outside", "");
  mount_tmpfs("new", 0, NULL);
  OK(mkdir("new/old", 0755));
}

TEST(pivot_root_moves_everyone) {
  start_in_a_mount();
  IN_CHILD { OK(pivot_root("new", "new/old")); }
  EXPECT_TEXT(listing("/"), "old");
  EXPECT_TEXT(listing("."), "old");
  EXPECT_TEXT(listing("/old"), "new outside");
  OK(umount("/old"));
  EXPECT_TEXT(listing("/../old"), "");
}

TEST(pivot_root_in_place) {
  start_in_a_mount();
  OK(chdir("new"));
  OK(pivot_root(".", "."));
  OK(umount2(".", MNT_DETACH));
  EXPECT_TEXT(listing("/.."), "old");
}

TEST(pivot_root_errors) {
  start_in_a_mount();
  mount_tmpfs("other", 0, NULL);
  FAILS(pivot_root("/", "new/old"), EBUSY);
  FAILS(pivot_root("new", "/"), EBUSY);
  FAILS(pivot_root("new", "other"), EINVAL);
  FAILS(pivot_root("new/old", "new/old"), EINVAL);
  FAILS(pivot_root("outside", "new/old"), ENOTDIR);
  become(USER);
  FAILS(pivot_root("new", "new/old"), EPERM);
}

PROGRAM(expect_effective_user) { EXPECT_EQ(geteuid(), atoi(arguments[0])); }

TEST(nosuid_binds_only_its_own_namespace) {
  have_own_mounts();
  mount_tmpfs("bin", 0, NULL);
  copy_program("bin/program", 0, 04755);
  IN_CHILD {
    have_own_mounts();
    OK(REMOUNT("bin", MS_BIND | MS_NOSUID, NULL));
    become(USER);
    OK(execv("bin/program", COMMAND("expect_effective_user", "1000")));
  }
  become(USER);
  OK(execv("bin/program", COMMAND("expect_effective_user", "0")));
}
