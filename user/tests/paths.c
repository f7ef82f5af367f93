/* Resolving paths: dots, slashes, symbolic links, the working directory and the *at calls. */
#include "tests/test.h"

enum { MAX_LINKS_FOLLOWED = 40 };

TEST(dots_and_slashes) {
  OK(mkdir("a", 0755));
  OK(mkdir("a/b//", 0755));
  make_file("a/b/file", "text");
  make_file("a/...", "dots");
  EXPECT_TEXT(contents("./a//b/./../b///file"), "text");
  EXPECT_TEXT(contents("a/b/../..."), "dots");
  EXPECT_EQ(STAT("a/b/../..").st_ino, STAT(".").st_ino);
  EXPECT_EQ(STAT("/../..").st_ino, STAT("/").st_ino);
  EXPECT_EQ(STAT("///").st_ino, STAT("/").st_ino);
}

TEST(bad_components) {
  make_file("file", "");
  FAILS(open("", O_RDONLY), ENOENT);
  FAILS(open("missing/file", O_WRONLY | O_CREAT, 0600), ENOENT);
  FAILS(open("missing/../file", O_RDONLY), ENOENT);
  FAILS(open("file/name", O_RDONLY), ENOTDIR);
  FAILS(open("file/", O_RDONLY), ENOTDIR);
  FAILS(open("file/.", O_RDONLY), ENOTDIR);
  FAILS(open("file/..", O_RDONLY), ENOTDIR);
  FAILS(open("new/", O_WRONLY | O_CREAT, 0600), EISDIR);
}

TEST(longest_path) {
  char path[PATH_MAX + 1] = ".";
  memset(path + 1, '/', PATH_MAX - 2);
  OK(access(path, F_OK));
  path[PATH_MAX - 1] = '/';
  FAILS(access(path, F_OK), ENAMETOOLONG);
}

TEST(path_that_ends_at_a_hole) {
  make_file("file", "text");
  EXPECT_TEXT(contents(strcpy(before_hole(sizeof "file"), "file")), "text");
  FAILS(open(memset(before_hole(4), 'x', 4), O_RDONLY), EFAULT);
}

TEST(symbolic_link) {
  make_file("file", "contents");
  OK(symlink("file", "link"));
  EXPECT_EQ(LSTAT("link").st_mode, S_IFLNK | 0777);
  EXPECT_EQ(LSTAT("link").st_size, 4);
  EXPECT_EQ(STAT("link").st_ino, STAT("file").st_ino);
  EXPECT_TEXT(contents("link"), "contents");
  FAILS(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
  OK(unlink("link"));
  EXPECT_TEXT(listing("."), "file");
}

TEST(readlink) {
  char buffer[] = "-----";
  OK(symlink("target", "link"));
  EXPECT_EQ(readlink("link", buffer, 3), 3);
  EXPECT_TEXT(buffer, "tar--");
  FAILS(syscall(SYS_readlink, "link", buffer, 0), EINVAL);
  FAILS(readlink(".", buffer, sizeof buffer), EINVAL);
  FAILS(readlink("missing", buffer, sizeof buffer), ENOENT);
}

TEST(symlink_limits) {
  OK(symlink(repeated('t', PATH_MAX - 1), "link"));
  EXPECT_EQ(strlen(link_target("link")), PATH_MAX - 1);
  FAILS(symlink(repeated('t', PATH_MAX), "new"), ENAMETOOLONG);
  FAILS(symlink("", "new"), ENOENT);
  FAILS(symlink("target", "link"), EEXIST);
}

TEST(link_is_relative_to_its_directory) {
  OK(mkdir("a", 0755));
  OK(mkdir("a/b", 0755));
  make_file("a/file", "inner");
  make_file("file", "outer");
  OK(symlink("file", "a/link"));
  OK(symlink("a/b", "deep"));
  OK(symlink(realpath("file", NULL), "a/absolute"));
  EXPECT_TEXT(contents("a/link"), "inner");
  EXPECT_TEXT(contents("deep/../file"), "inner");
  EXPECT_TEXT(contents("a/absolute"), "outer");
}

TEST(trailing_slash_follows_link) {
  OK(mkdir("directory", 0755));
  make_file("file", "");
  OK(symlink("directory", "link"));
  OK(symlink("file/", "slashed"));
  EXPECT(S_ISDIR(LSTAT("link/").st_mode));
  OK(open("link/", O_RDONLY | O_NOFOLLOW));
  FAILS(rmdir("link"), ENOTDIR);
  FAILS(rmdir("link/"), ENOTDIR);
  FAILS(open("slashed", O_RDONLY), ENOTDIR);
}

TEST(dangling_link) {
  OK(symlink("target", "link"));
  FAILS(open("link", O_RDONLY), ENOENT);
  FAILS(open("link", O_WRONLY | O_CREAT | O_EXCL, 0600), EEXIST);
  FAILS(mkdir("link", 0700), EEXIST);
  make_file("link", "text");
  EXPECT_TEXT(contents("target"), "text");
}

TEST(link_loops) {
  OK(symlink("self", "self"));
  FAILS(open("self", O_RDONLY), ELOOP);
  FAILS(open("self", O_WRONLY | O_CREAT, 0600), ELOOP);
  FAILS(open("self/file", O_RDONLY), ELOOP);
  OK(mkdir("0", 0755));
  for (int depth = 1; depth <= MAX_LINKS_FOLLOWED + 1; depth++) {
    OK(symlink(FORMAT("%d/.", depth - 1), FORMAT("%d", depth)));
  }
  OK(access(FORMAT("%d", MAX_LINKS_FOLLOWED), F_OK));
  FAILS(access(FORMAT("%d", MAX_LINKS_FOLLOWED + 1), F_OK), ELOOP);
}

TEST(hard_link_to_symbolic_link) {
  make_file("file", "");
  OK(symlink("file", "link"));
  OK(link("link", "plain"));
  OK(linkat(AT_FDCWD, "link", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW));
  EXPECT_EQ(LSTAT("plain").st_ino, LSTAT("link").st_ino);
  EXPECT_EQ(LSTAT("followed").st_ino, LSTAT("file").st_ino);
}

TEST(working_directory) {
  const char* top = getcwd(NULL, 0);
  int saved = OK(open(".", O_RDONLY));
  OK(mkdir("a", 0755));
  OK(mkdir("a/b", 0755));
  OK(symlink("a/b", "link"));
  OK(chdir("link"));
  EXPECT_TEXT(getcwd(NULL, 0) + strlen(top), "/a/b");
  OK(renameat(saved, "a", saved, "renamed"));
  EXPECT_TEXT(getcwd(NULL, 0) + strlen(top), "/renamed/b");
  OK(fchdir(saved));
  EXPECT_TEXT(getcwd(NULL, 0), top);
  OK(chdir("/"));
  EXPECT_TEXT(getcwd(NULL, 0), "/");
}

TEST(working_directory_errors) {
  char buffer[PATH_MAX];
  long size = OK(syscall(SYS_getcwd, buffer, sizeof buffer));
  EXPECT_EQ(size, strlen(buffer) + 1);
  FAILS(syscall(SYS_getcwd, buffer, size - 1), ERANGE);
  FAILS(fchdir(open_with("file", "")), ENOTDIR);
  FAILS(fchdir(CLOSED_FD), EBADF);
  FAILS(chdir("file"), ENOTDIR);
  FAILS(chdir("missing"), ENOENT);
}

TEST(at_calls) {
  OK(mkdir("base", 0755));
  int base = OK(open("base", O_RDONLY | O_DIRECTORY));
  OK(rename("base", "moved"));
  OK(mkdirat(base, "directory", 0755));
  OK(openat(base, "file", O_WRONLY | O_CREAT, 0600));
  OK(linkat(base, "file", base, "hard", 0));
  OK(symlinkat("file", base, "soft"));
  OK(mkfifoat(base, "fifo", 0600));
  OK(renameat(base, "hard", AT_FDCWD, "outside"));
  OK(fchmodat(base, "soft", 0640, 0));
  OK(faccessat(base, "file", R_OK, 0));
  EXPECT_EQ(readlinkat(base, "soft", (char[8]){0}, 8), 4);
  EXPECT_TEXT(listing("moved"), "directory fifo file soft");
  EXPECT_EQ(STAT("outside").st_mode, S_IFREG | 0640);
  OK(unlinkat(base, "file", 0));
  OK(unlinkat(base, "directory", AT_REMOVEDIR));
  EXPECT_TEXT(listing("moved"), "fifo soft");
}

TEST(at_descriptor_and_flags) {
  struct stat status;
  int file = open_with("file", "text");
  FAILS(openat(file, "name", O_RDONLY), ENOTDIR);
  FAILS(openat(CLOSED_FD, "file", O_RDONLY), EBADF);
  OK(openat(CLOSED_FD, "/", O_RDONLY));
  FAILS(syscall(SYS_newfstatat, file, "", &status, 0), ENOENT);
  FAILS(syscall(SYS_newfstatat, AT_FDCWD, "file", &status, 1), EINVAL);
  OK(syscall(SYS_newfstatat, file, "", &status, AT_EMPTY_PATH));
  EXPECT_EQ(status.st_size, 4);
  OK(syscall(SYS_newfstatat, AT_FDCWD, "", &status, AT_EMPTY_PATH));
  EXPECT_EQ(status.st_ino, STAT(".").st_ino);
}

TEST(path_only_descriptor) {
  make_file("file", "text");
  OK(symlink("file", "link"));
  int file = OK(open("file", O_PATH));
  EXPECT_EQ(FSTAT(file).st_size, 4);
  FAILS(read(file, (char[1]){0}, 1), EBADF);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), EBADF);
  EXPECT(S_ISLNK(FSTAT(OK(open("link", O_PATH | O_NOFOLLOW))).st_mode));
  OK(openat(OK(open(".", O_PATH)), "file", O_RDONLY));
}
