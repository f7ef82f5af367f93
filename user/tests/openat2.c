/* openat2 and its restricted walks, fchmodat2, and file handles. */
#include <linux/openat2.h>

#include "tests/runner/mounts.h"
#include "tests/test.h"

enum { OPENAT2 = 437, FCHMODAT2 = 452 };

static int open_how(int directory, const char* path, long flags, long mode, long resolve) {
  struct open_how how = {flags, mode, resolve};
  return (int)syscall(OPENAT2, directory, path, &how, sizeof how);
}

static int top;
static int resolve(const char* path, long how) { return open_how(top, path, O_RDONLY, 0, how); }
static int create(const char* path, long flags, long how) {
  return open_how(top, path, O_WRONLY | O_CREAT | flags, 0600, how);
}
#define LEADS_TO(path, how, target) \
  EXPECT_EQ(FSTAT(OK(resolve(path, how))).st_ino, STAT(target).st_ino)

static void make_tree(void) {
  OK(mkdir("top", 0755));
  OK(mkdir("top/d", 0755));
  make_file("a", "outside");
  make_file("top/a", "inside");
  OK(symlink("../a", "top/up"));
  OK(symlink("../a", "top/d/back"));
  OK(symlink("/a", "top/d/absolute"));
  OK(symlink("d/.", "top/into"));
  OK(symlink("loop", "top/loop"));
  OK(symlink("../new", "top/dangling"));
  top = OK(open("top", O_PATH));
}

TEST(arguments) {
  make_tree();
  LEADS_TO("up", 0, "a");
  EXPECT_EQ(FSTAT(OK(create("b", 0, 0))).st_mode & 0777, 0600);
  FAILS(open_how(top, "a", 1L << 40, 0, 0), EINVAL);
  FAILS(open_how(top, "a", O_PATH | O_RDWR, 0, 0), EINVAL);
  FAILS(open_how(top, "a", O_RDONLY, 0600, 0), EINVAL);
  FAILS(open_how(top, "c", O_CREAT, 010000, 0), EINVAL);
  FAILS(resolve("a", RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
  FAILS(resolve("a", 1 << 20), EINVAL);
  FAILS(create("c", 0, RESOLVE_CACHED), EAGAIN);
  LEADS_TO("a", RESOLVE_CACHED, "top/a");
  long longer[4] = {0};
  OK(syscall(OPENAT2, top, "a", longer, sizeof longer));
  longer[3] = 1;
  FAILS(syscall(OPENAT2, top, "a", longer, sizeof longer), E2BIG);
  FAILS(syscall(OPENAT2, top, "a", longer, 16), EINVAL);
  FAILS(syscall(OPENAT2, top, "a", NULL, 24), EFAULT);
}

TEST(beneath) {
  make_tree();
  LEADS_TO("into/back", RESOLVE_BENEATH, "top/a");
  LEADS_TO("d//..//", RESOLVE_BENEATH, "top");
  const char* const escapes[] = {"..", "up", "d/absolute", "/", "into/../../top/a"};
  for (int i = 0; i < COUNT_OF(escapes); i++) FAILS(resolve(escapes[i], RESOLVE_BENEATH), EXDEV);
  FAILS(resolve("loop", RESOLVE_BENEATH), ELOOP);
  FAILS(resolve("d/back/", RESOLVE_BENEATH), ENOTDIR);
  FAILS(resolve("", RESOLVE_BENEATH), ENOENT);
  FAILS(create("dangling", 0, RESOLVE_BENEATH), EXDEV);
  FAILS(create("dangling", O_EXCL, RESOLVE_BENEATH), EEXIST);
  FAILS(create("missing/b", 0, RESOLVE_BENEATH), ENOENT);
  FAILS(create("b/", 0, RESOLVE_BENEATH), EISDIR);
  FAILS(create("dangling/", 0, RESOLVE_NO_SYMLINKS), EISDIR);
  OK(open_how(top, "into", O_TMPFILE | O_RDWR, 0600, RESOLVE_BENEATH));
}

TEST(in_root) {
  make_tree();
  const char* const paths[] = {"/a", "../../a", "up", "d/absolute", "/into/../../a"};
  for (int i = 0; i < COUNT_OF(paths); i++) LEADS_TO(paths[i], RESOLVE_IN_ROOT, "top/a");
  OK(create("dangling", 0, RESOLVE_IN_ROOT));
  EXPECT(exists("top/new") && !exists("new"));
  OK(chmod("top/d", 0700));
  become(USER);
  FAILS(resolve("d/../a", RESOLVE_IN_ROOT), EACCES);
}

TEST(without_links) {
  make_tree();
  FAILS(resolve("up", RESOLVE_NO_SYMLINKS), ELOOP);
  FAILS(resolve("into/..", RESOLVE_NO_SYMLINKS), ELOOP);
  EXPECT(
      S_ISLNK(FSTAT(OK(open_how(top, "up", O_PATH | O_NOFOLLOW, 0, RESOLVE_NO_SYMLINKS))).st_mode));
  LEADS_TO("up", RESOLVE_NO_MAGICLINKS, "a");
  OK(resolve("/proc/self/stat", RESOLVE_NO_MAGICLINKS));
  FAILS(resolve("/proc/self/cwd/a", RESOLVE_NO_MAGICLINKS), ELOOP);
  top = OK(open("/proc", O_PATH));
  FAILS(resolve("self/cwd", RESOLVE_IN_ROOT), EXDEV);
  FAILS(resolve("self/cwd", RESOLVE_NO_XDEV), EXDEV);
}

TEST(within_a_mount) {
  make_tree();
  mount_tmpfs("top/m", 0, "");
  LEADS_TO("up", RESOLVE_NO_XDEV, "a");
  FAILS(resolve("m", RESOLVE_NO_XDEV), EXDEV);
  LEADS_TO("m/../a", RESOLVE_BENEATH, "top/a");
  OK(symlink("/", "top/m/root"));
  top = OK(open("top/m", O_PATH));
  FAILS(resolve("..", RESOLVE_NO_XDEV), EXDEV);
  FAILS(resolve("root", RESOLVE_NO_XDEV), EXDEV);
  OK(close(top));
  OK(umount("top/m"));
}

TEST(fchmodat2) {
  make_tree();
  OK(syscall(FCHMODAT2, top, "up", 0600, 0));
  EXPECT_EQ(STAT("a").st_mode & 0777, 0600);
  FAILS(syscall(FCHMODAT2, top, "up", 0600, AT_SYMLINK_NOFOLLOW), EOPNOTSUPP);
  OK(syscall(FCHMODAT2, top, "", 0700, AT_EMPTY_PATH));
  EXPECT_EQ(STAT("top").st_mode & 0777, 0700);
  FAILS(syscall(FCHMODAT2, top, "a", 0600, AT_REMOVEDIR), EINVAL);
}

static struct file_handle* handle_of(const char* path) {
  struct file_handle* handle = (struct file_handle*)map_private(PAGE);
  int mount_id;
  FAILS(name_to_handle_at(AT_FDCWD, path, handle, &mount_id, 0), EOVERFLOW);
  OK(name_to_handle_at(AT_FDCWD, path, handle, &mount_id, 0));
  return handle;
}

TEST(handles) {
  enter_new_tmpfs();
  make_file("a", "text");
  OK(symlink("a", "l"));
  struct file_handle *file = handle_of("a"), *link = handle_of("l");
  OK(rename("a", "b"));
  int fd = OK(open_by_handle_at(AT_FDCWD, file, O_RDONLY));
  EXPECT_TEXT(take(fd, 9), "text");
  OK(close(fd));
  FAILS(open_by_handle_at(AT_FDCWD, file, O_DIRECTORY), ENOTDIR);
  FAILS(open_by_handle_at(AT_FDCWD, link, O_RDONLY), ELOOP);
  EXPECT(S_ISLNK(FSTAT(OK(open_by_handle_at(AT_FDCWD, link, O_PATH))).st_mode));
  FAILS(open_by_handle_at(OK(open("/dev/shm", O_RDONLY)), file, O_RDONLY), ESTALE);
  FAILS(open_by_handle_at(CLOSED_FD, file, O_RDONLY), EBADF);
  OK(unlink("b"));
  FAILS(open_by_handle_at(AT_FDCWD, file, O_RDONLY), ESTALE);
  FAILS(name_to_handle_at(AT_FDCWD, "/proc", file, &fd, 0), EOPNOTSUPP);
  FAILS(name_to_handle_at(AT_FDCWD, ".", file, &fd, AT_SYMLINK_NOFOLLOW), EINVAL);
  file->handle_bytes = 0;
  FAILS(open_by_handle_at(AT_FDCWD, file, O_RDONLY), EINVAL);
  become(USER);
  FAILS(open_by_handle_at(AT_FDCWD, link, O_PATH), EPERM);
}
