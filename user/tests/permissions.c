/* Who may do what to a file. */
#include "tests/test.h"

static void make_owned(const char* path, uid_t user, gid_t group, mode_t mode) {
  if (S_ISDIR(mode)) {
    OK(mkdir(path, 0));
  } else {
    make_file(path, "text");
  }
  OK(chown(path, user, group));
  OK(chmod(path, mode & ~S_IFMT));
}

TEST(umask) {
  EXPECT_EQ(umask(07027), 022);
  EXPECT_EQ(FSTAT(OK(creat("file", 0777))).st_mode, S_IFREG | 0750);
  OK(mkdir("directory", 01777));
  EXPECT_EQ(STAT("directory").st_mode, S_IFDIR | 01750);
  IN_CHILD { EXPECT_EQ(umask(0), 027); }
  EXPECT_EQ(umask(0), 027);
}

TEST(only_the_first_matching_class_counts) {
  make_owned("own", USER, GROUP, 0466);
  make_owned("group", OTHER_USER, GROUP, 0626);
  make_owned("other", OTHER_USER, OTHER_GROUP, 0660);
  become(USER);
  OK(open("own", O_RDONLY));
  FAILS(open("own", O_WRONLY), EACCES);
  FAILS(open("own", O_RDONLY | O_TRUNC), EACCES);
  FAILS(truncate("own", 0), EACCES);
  OK(open("group", O_WRONLY));
  FAILS(open("group", O_RDWR), EACCES);
  FAILS(open("other", O_RDONLY), EACCES);
  EXPECT_TEXT(contents("own"), "text");
}

TEST(root_overrides_all_but_execute) {
  make_owned("directory", USER, GROUP, S_IFDIR);
  make_owned("directory/file", USER, GROUP, 0);
  OK(open("directory/file", O_RDWR));
  FAILS(access("directory/file", X_OK), EACCES);
  OK(chmod("directory/file", 0010));
  OK(access("directory/file", X_OK));
}

TEST(checked_only_at_open) {
  become(USER);
  int fd = OK(open("file", O_RDWR | O_CREAT, 0));
  PUT(fd, "text");
  OK(ftruncate(fd, 2));
  FAILS(open("file", O_RDONLY), EACCES);
  EXPECT_EQ(FSTAT(fd).st_uid, USER);
  EXPECT_EQ(FSTAT(fd).st_gid, GROUP);
}

TEST(directory_search_and_read) {
  make_owned("unsearchable", 0, 0, S_IFDIR | 0766);
  make_owned("unreadable", 0, 0, S_IFDIR | 0711);
  make_file("unsearchable/file", "");
  make_file("unreadable/file", "text");
  OK(symlink("unsearchable/file", "link"));
  become(USER);
  EXPECT_TEXT(listing("unsearchable"), "file");
  FAILS(access("unsearchable/file", F_OK), EACCES);
  FAILS(access("unsearchable/missing", F_OK), EACCES);
  FAILS(access("unsearchable/..", F_OK), EACCES);
  FAILS(access("link", F_OK), EACCES);
  FAILS(unlink("unsearchable/file"), EACCES);
  FAILS(chdir("unsearchable"), EACCES);
  FAILS(open("unreadable", O_RDONLY), EACCES);
  EXPECT_TEXT(contents("unreadable/file"), "text");
}

TEST(directory_write) {
  OK(mkdir("fixed", 0755));
  OK(mkdir("fixed/directory", 0755));
  make_owned("fixed/file", USER, GROUP, 0644);
  become(USER);
  make_file("own", "");
  FAILS(creat("fixed/new", 0600), EACCES);
  FAILS(mkdir("fixed/new", 0700), EACCES);
  FAILS(symlink("target", "fixed/new"), EACCES);
  FAILS(link("own", "fixed/new"), EACCES);
  FAILS(rename("own", "fixed/new"), EACCES);
  FAILS(rename("fixed/file", "new"), EACCES);
  FAILS(unlink("fixed/file"), EACCES);
  FAILS(rmdir("fixed/directory"), EACCES);
  FAILS(mkdir("fixed/directory", 0700), EEXIST);
  FAILS(unlink("fixed/missing"), ENOENT);
  OK(creat("fixed/file", 0600));
}

TEST(moving_a_directory_writes_it) {
  make_owned("theirs", OTHER_USER, GROUP, S_IFDIR | 0755);
  become(USER);
  OK(mkdir("own", 0755));
  OK(rename("theirs", "renamed"));
  FAILS(rename("renamed", "own/moved"), EACCES);
}

TEST(sticky_directory) {
  make_owned("sticky", OTHER_USER, GROUP, S_IFDIR | 01777);
  make_owned("sticky/roots", 0, 0, 0666);
  IN_CHILD {
    become(USER);
    make_file("sticky/own", "");
    FAILS(unlink("sticky/roots"), EPERM);
    FAILS(rename("sticky/roots", "sticky/new"), EPERM);
    FAILS(rename("sticky/own", "sticky/roots"), EPERM);
    OK(unlink("sticky/own"));
  }
  become(OTHER_USER);
  OK(unlink("sticky/roots"));
}

TEST(set_group_id_directory) {
  make_owned("shared", 0, OTHER_GROUP, S_IFDIR | 02777);
  become(USER);
  make_file("shared/file", "");
  OK(mkdir("shared/directory", 0755));
  EXPECT_EQ(STAT("shared/file").st_gid, OTHER_GROUP);
  EXPECT_EQ(STAT("shared/directory").st_gid, OTHER_GROUP);
  EXPECT_EQ(STAT("shared/directory").st_mode, S_IFDIR | 02755);
}

TEST(chmod) {
  make_owned("own", USER, OTHER_GROUP, 0644);
  make_owned("theirs", OTHER_USER, GROUP, 0666);
  OK(fchmod(OK(open("own", O_RDONLY)), S_IFDIR | 07777));
  EXPECT_EQ(STAT("own").st_mode, S_IFREG | 07777);
  become(USER);
  FAILS(chmod("theirs", 0600), EPERM);
  OK(chmod("own", 06755));
  EXPECT_EQ(STAT("own").st_mode, S_IFREG | 04755); /* the user is not in the file's group */
}

TEST(chown) {
  make_owned("own", USER, OTHER_GROUP, 0644);
  make_owned("theirs", OTHER_USER, GROUP, 0666);
  OK(symlink("own", "link"));
  OK(lchown("link", OTHER_USER, -1));
  EXPECT_EQ(LSTAT("link").st_uid, OTHER_USER);
  EXPECT_EQ(LSTAT("link").st_gid, 0);
  become(USER);
  FAILS(chown("own", OTHER_USER, -1), EPERM);
  FAILS(chown("theirs", USER, -1), EPERM);
  FAILS(chown("theirs", -1, GROUP), EPERM);
  OK(fchown(OK(open("own", O_RDONLY)), USER, GROUP));
  FAILS(chown("own", -1, OTHER_GROUP), EPERM);
  EXPECT_EQ(STAT("own").st_gid, GROUP);
}

TEST(changes_clear_set_id_bits) {
  make_owned("given", 0, 0, 06755);
  make_owned("written", 0, 0, 06777);
  make_owned("truncated", 0, 0, 06777);
  OK(chown("given", USER, GROUP));
  EXPECT_EQ(STAT("given").st_mode, S_IFREG | 0755);
  become(USER);
  PUT(OK(open("written", O_WRONLY)), "x");
  EXPECT_EQ(STAT("written").st_mode, S_IFREG | 0777);
  OK(truncate("truncated", 1));
  EXPECT_EQ(STAT("truncated").st_mode, S_IFREG | 0777);
}

TEST(access_uses_real_ids) {
  make_owned("file", 0, OTHER_GROUP, 0604);
  OK(setresuid(USER, 0, 0));
  OK(access("file", R_OK));
  FAILS(access("file", R_OK | W_OK), EACCES);
  OK(syscall(SYS_faccessat2, AT_FDCWD, "file", W_OK, AT_EACCESS));
  OK(open("file", O_WRONLY));
  FAILS(access("file", 8), EINVAL);
}
