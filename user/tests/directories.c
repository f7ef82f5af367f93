#include "tests/test.h"

enum { MANY = 2000 };

static void make_numbered_files(int count) {
  for (int number = 0; number < count; number++) make_file(FORMAT("%d", number), "");
}

/* The next name that is a number, or -1 at the end. */
static int next_number(DIR* directory) {
  const struct dirent* entry;
  while ((entry = readdir(directory)) && entry->d_name[0] == '.') continue;
  return entry ? atoi(entry->d_name) : -1;
}

TEST(make_and_remove) {
  OK(mkdir("parent", 0777));
  EXPECT_EQ(STAT("parent").st_mode, S_IFDIR | 0755);
  EXPECT_EQ(STAT("parent").st_nlink, 2);
  OK(mkdir("parent/child", 0700));
  make_file("parent/file", "");
  EXPECT_EQ(STAT("parent").st_nlink, 3);
  OK(rmdir("parent/child/"));
  EXPECT_EQ(STAT("parent").st_nlink, 2);
  FAILS(rmdir("parent"), ENOTEMPTY);
  OK(unlink("parent/file"));
  OK(rmdir("parent"));
  EXPECT_TEXT(listing("."), "");
}

TEST(errors) {
  make_file("file", "");
  OK(mkdir("directory", 0755));
  FAILS(mkdir("directory", 0755), EEXIST);
  FAILS(mkdir("file", 0755), EEXIST);
  FAILS(mkdir(".", 0755), EEXIST);
  FAILS(mkdir("/", 0755), EEXIST);
  FAILS(mkdir("missing/new", 0755), ENOENT);
  FAILS(mkdir("file/new", 0755), ENOTDIR);
  FAILS(rmdir("missing"), ENOENT);
  FAILS(rmdir("file"), ENOTDIR);
  FAILS(rmdir("directory/."), EINVAL);
  FAILS(rmdir("directory/.."), ENOTEMPTY);
  FAILS(read(OK(open(".", O_RDONLY)), (char[1]){0}, 1), EISDIR);
}

TEST(removed_directory_stays_empty) {
  make_file("file", "");
  OK(mkdir("gone", 0755));
  int top = OK(open(".", O_RDONLY));
  OK(chdir("gone"));
  OK(unlinkat(top, "gone", AT_REMOVEDIR));
  EXPECT_EQ(STAT(".").st_nlink, 0);
  FAILS(open("new", O_WRONLY | O_CREAT, 0600), ENOENT);
  FAILS(mkdir("new", 0700), ENOENT);
  FAILS(symlink("target", "new"), ENOENT);
  FAILS(linkat(top, "file", AT_FDCWD, "new", 0), ENOENT);
  FAILS(renameat(top, "file", AT_FDCWD, "new"), ENOENT);
  FAILS(syscall(SYS_getcwd, (char[PATH_MAX]){0}, PATH_MAX), ENOENT);
}

TEST(entries_give_type_and_inode) {
  make_file("file", "");
  OK(mkdir("directory", 0755));
  OK(symlink("file", "link"));
  OK(mkfifo("fifo", 0600));
  DIR* directory = open_directory(".");
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(directory)); count++) {
    struct stat status = LSTAT(entry->d_name);
    EXPECT_EQ(entry->d_ino, status.st_ino);
    EXPECT_EQ(entry->d_type, IFTODT(status.st_mode));
  }
  EXPECT_EQ(count, 6);
}

TEST(getdents_errors) {
  struct dirent entry;
  FAILS(getdents(OK(open(".", O_RDONLY)), &entry, 8), EINVAL);
  FAILS(getdents(open_with("file", ""), &entry, sizeof entry), ENOTDIR);
  FAILS(getdents(CLOSED_FD, &entry, sizeof entry), EBADF);
}

TEST(one_entry_at_a_time) {
  enum { FILES = 300, SMALLEST_ENTRY = 24 };
  char seen[FILES] = {0};
  make_numbered_files(FILES);
  int fd = OK(open(".", O_RDONLY));
  for (struct dirent entry; OK(getdents(fd, &entry, SMALLEST_ENTRY)) > 0;) {
    if (entry.d_name[0] != '.') seen[atoi(entry.d_name)]++;
  }
  EXPECT_FILLED(seen, FILES, 1);
}

TEST(remove_while_listing) {
  make_numbered_files(MANY);
  DIR* directory = open_directory(".");
  int count = 0;
  for (int number; (number = next_number(directory)) >= 0; count++)
    OK(unlink(FORMAT("%d", number)));
  EXPECT_EQ(count, MANY);
  EXPECT_TEXT(listing("."), "");
}

TEST(cursor_survives_growth) {
  enum { OLD = 200 };
  char seen[MANY] = {0};
  make_numbered_files(OLD);
  DIR* directory = open_directory(".");
  for (int count = 0; count < OLD / 4; count++) seen[next_number(directory)]++;
  make_numbered_files(MANY);
  for (int number; (number = next_number(directory)) >= 0;) EXPECT_EQ(seen[number]++, 0);
  EXPECT_FILLED(seen, OLD, 1);
}

TEST(seek_and_rewind) {
  enum { FILES = 200 };
  long positions[FILES];
  int numbers[FILES];
  make_numbered_files(FILES);
  DIR* directory = open_directory(".");
  for (int index = 0; index < FILES; index++) {
    positions[index] = telldir(directory);
    numbers[index] = next_number(directory);
  }
  EXPECT_EQ(next_number(directory), -1);
  for (int index = FILES - 1; index >= 0; index -= 7) {
    seekdir(directory, positions[index]);
    EXPECT_EQ(next_number(directory), numbers[index]);
  }
  make_file("1000", "");
  rewinddir(directory);
  int count = 0;
  while (next_number(directory) >= 0) count++;
  EXPECT_EQ(count, FILES + 1);
}

TEST(deeper_than_any_path) {
  enum { DEPTH = 600 };
  static const char name[] = "directory";
  ino_t top = STAT(".").st_ino;
  for (int depth = 0; depth < DEPTH; depth++) {
    OK(mkdir(name, 0755));
    OK(chdir(name));
  }
  FAILS(syscall(SYS_getcwd, (char[PATH_MAX]){0}, PATH_MAX), ENAMETOOLONG);
  for (int depth = 0; depth < DEPTH; depth++) {
    OK(chdir(".."));
    OK(rmdir(name));
  }
  EXPECT_EQ(STAT(".").st_ino, top);
}

TEST(way_up_from_a_removed_tree) {
  enum { DEPTH = 700 };
  const ino_t top = STAT(".").st_ino;
  int kept = -1;
  for (int level = 0; level < 2 * DEPTH; level++) {
    if (level == DEPTH) kept = OK(open(".", O_RDONLY));
    OK(mkdir("d", 0755) ?: chdir("d"));
  }
  for (int level = 0; level < 2 * DEPTH; level++) OK(chdir("..") ?: rmdir("d"));
  sleep_for(100 * MILLISECOND); /* while the lower half is freed */
  OK(fchdir(kept));
  for (int level = 0; level < DEPTH; level++) {
    EXPECT_EQ(STAT(".").st_nlink, 0);
    OK(chdir(".."));
  }
  EXPECT_EQ(STAT(".").st_ino, top);
}

/* These two are for --check-memory. */
TEST(deep_tree_is_freed) {
  enum { DEPTH = 20000 };
  const ino_t top = STAT(".").st_ino;
  for (int level = 0; level < DEPTH; level++) OK(mkdir("d", 0755) ?: chdir("d"));
  for (int level = 0; level < DEPTH; level++) OK(chdir("..") ?: rmdir("d"));
  EXPECT_EQ(STAT(".").st_ino, top);
}

TEST(lasting_directory_shrinks) {
  enum { NAMES = 5000 };
  const nlink_t links = STAT("/dev/shm").st_nlink;
  for (int name = 0; name < NAMES; name++) OK(mkdir(FORMAT("/dev/shm/%d", name), 0755));
  for (int name = 0; name < NAMES; name++) OK(rmdir(FORMAT("/dev/shm/%d", name)));
  EXPECT_EQ(STAT("/dev/shm").st_nlink, links);
}
