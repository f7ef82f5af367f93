/* The calls that build a mount in steps, and move and change trees through descriptors. */
#include <sched.h>

#include "tests/runner/mounts.h"
#include "tests/test.h"

#include <linux/mount.h>

enum { RECURSIVE = 0x8000 };

static void have_own_mounts(void) {
  OK(unshare(CLONE_NEWNS));
  OK(mkdir("target", 0755));
}

static long configure(int fd, int command, const char* key, const char* value) {
  return syscall(SYS_fsconfig, fd, command, key, value, 0);
}
static long attach(int tree, const char* path) {
  return syscall(SYS_move_mount, tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}
static long copy_tree(const char* path, int flags) {
  return syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | flags);
}
static long set_attributes(int fd, const char* path, int flags, struct mount_attr wanted) {
  return syscall(SYS_mount_setattr, fd, path, flags, &wanted, sizeof wanted);
}

TEST(built_in_steps) {
  have_own_mounts();
  int setup = OK(syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC));
  OK(configure(setup, FSCONFIG_SET_STRING, "source", "steps"));
  OK(configure(setup, FSCONFIG_SET_STRING, "size", "16k"));
  FAILS(syscall(SYS_fsmount, setup, 0, 0), EINVAL);
  OK(configure(setup, FSCONFIG_CMD_CREATE, NULL, NULL));
  FAILS(configure(setup, FSCONFIG_CMD_CREATE, NULL, NULL), EBUSY);
  int tree = OK(syscall(SYS_fsmount, setup, 0, MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOATIME));
  OK(mkdirat(tree, "early", 0755));
  OK(attach(tree, "target"));
  EXPECT_TEXT(listing("target"), "early");
  EXPECT(strstr(mount_details("target"), "rw,noexec,noatime - tmpfs steps rw,size=16k"));

  int picked = OK(syscall(SYS_fspick, AT_FDCWD, "target", 0));
  OK(configure(picked, FSCONFIG_SET_STRING, "size", "32k"));
  OK(configure(picked, FSCONFIG_SET_FLAG, "ro", NULL));
  OK(configure(picked, FSCONFIG_CMD_RECONFIGURE, NULL, NULL));
  EXPECT_EQ(STATFS("target").f_blocks, 8);
  FAILS(rmdir("target/early"), EROFS);
}

TEST(copied_with_or_without_submounts) {
  have_own_mounts();
  mount_tmpfs("top", 0, NULL);
  mount_tmpfs("top/below", 0, NULL);
  make_file("top/below/file", "");
  FAILS(faccessat(OK(copy_tree("top", 0)), "below/file", F_OK, 0), ENOENT);
  OK(close(OK(copy_tree("top", RECURSIVE))));
  int tree = OK(copy_tree("top", RECURSIVE));
  OK(set_attributes(tree, "", AT_EMPTY_PATH | RECURSIVE,
                    (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}));
  OK(attach(tree, "target"));
  OK(close(tree));
  FAILS(unlink("target/below/file"), EROFS);
  OK(mkdir("moved", 0755));
  OK(syscall(SYS_move_mount, AT_FDCWD, "target", AT_FDCWD, "moved", 0));
  EXPECT_TEXT(listing("moved/below"), "file");
  OK(unlink("top/below/file"));
}

TEST(attributes_change_for_all_or_none) {
  have_own_mounts();
  mount_tmpfs("top", 0, NULL);
  mount_tmpfs("top/below", MS_NOEXEC, NULL);
  struct mount_attr wanted = {.attr_set = MOUNT_ATTR_RDONLY,
                              .attr_clr = MOUNT_ATTR_NOEXEC | MOUNT_ATTR__ATIME};
  int writer = open_with("top/below/file", "");
  FAILS(set_attributes(AT_FDCWD, "top", RECURSIVE, wanted), EBUSY);
  OK(mkdir("top/still_writable", 0755));
  OK(close(writer));
  OK(set_attributes(AT_FDCWD, "top", RECURSIVE, wanted));
  EXPECT(strstr(mount_details("top/below"), " ro,relatime "));
}

TEST(errors) {
  have_own_mounts();
  make_file("file", "");
  FAILS(syscall(SYS_fsopen, "unknown", 0), ENODEV);
  FAILS(syscall(SYS_fsopen, "tmpfs", 2), EINVAL);
  FAILS(syscall(SYS_fspick, AT_FDCWD, "target", 0), EINVAL);
  int setup = OK(syscall(SYS_fsopen, "tmpfs", 0));
  FAILS(configure(setup, FSCONFIG_SET_FLAG, "ro", "value"), EINVAL);
  FAILS(configure(setup, 100, NULL, NULL), EOPNOTSUPP);
  FAILS(configure(STDIN_FILENO, FSCONFIG_CMD_CREATE, NULL, NULL), EINVAL);
  FAILS(configure(setup, FSCONFIG_SET_FLAG, "unknown", NULL)
            ?: configure(setup, FSCONFIG_CMD_CREATE, NULL, NULL),
        EINVAL);
  FAILS(syscall(SYS_open_tree, AT_FDCWD, ".", RECURSIVE), EINVAL);
  int tree = OK(copy_tree(".", 0));
  FAILS(attach(tree, "file"), EINVAL);
  FAILS(set_attributes(AT_FDCWD, "target", 0, (struct mount_attr){.attr_set = MOUNT_ATTR_NODEV}),
        EINVAL);
  FAILS(
      set_attributes(tree, "", AT_EMPTY_PATH, (struct mount_attr){.attr_set = MOUNT_ATTR_NOATIME}),
      EINVAL);

  become(USER);
  OK(syscall(SYS_open_tree, AT_FDCWD, ".", 0));
  FAILS(copy_tree(".", 0), EPERM);
  FAILS(attach(tree, "target"), EPERM);
  FAILS(syscall(SYS_fsopen, "tmpfs", 0), EPERM);
  FAILS(set_attributes(tree, "", AT_EMPTY_PATH, (struct mount_attr){.attr_set = MOUNT_ATTR_NODEV}),
        EPERM);
}
