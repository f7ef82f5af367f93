/* Open files and mappings keep the names by which they were opened. */

#include "tests/runner/mounts.h"
#include "tests/test.h"

enum { EXCHANGE = 2 }; /* RENAME_EXCHANGE, whose header clashes with that of mount */

struct user {
  int fd;
  char* mapped;
};

static struct user open_and_map(const char* path) {
  const int fd = OK(open(path, O_RDWR));
  return (struct user){fd, map_file(fd, PAGE, MAP_PRIVATE)};
}

static const char* name_of_mapping(const char* address) {
  static char line[PATH_MAX];
  FILE* maps = fopen("/proc/self/maps", "re");
  EXPECT(maps);
  while (fgets(line, sizeof line, maps) && strtoul(line, NULL, 16) != (uintptr_t)address) continue;
  OK(fclose(maps));
  line[strcspn(line, "\n")] = 0;
  return strchr(line, '/') ?: "";
}

#define EXPECT_NAME(user, name)                                                      \
  do {                                                                               \
    EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", (user).fd)), absolute(name)); \
    EXPECT_TEXT(name_of_mapping((user).mapped), absolute(name));                     \
  } while (false)

TEST(through_renames) {
  const char* long_name = "directory/a name that is too long to lie inside its entry";
  make_file("file", "text");
  const struct user user = open_and_map("file");
  OK(mkdir("directory", 0755));
  OK(rename("file", long_name));
  EXPECT_NAME(user, long_name);
  OK(rename(long_name, "directory/short"));
  OK(rename("directory", "moved"));
  EXPECT_NAME(user, "moved/short");
  make_file("other", "text");
  const struct user other = open_and_map("other");
  OK(rename_with("other", "moved/short", EXCHANGE));
  EXPECT_NAME(user, "other");
  EXPECT_NAME(other, "moved/short");
}

TEST(after_removal) {
  OK(mkdir("directory", 0755));
  make_file("directory/file", "text");
  make_file("replaced", "text");
  const struct user user = open_and_map("directory/file"), replaced = open_and_map("replaced");
  OK(unlink("directory/file"));
  OK(rmdir("directory"));
  EXPECT_NAME(user, "directory/file (deleted)");
  make_file("new", "");
  OK(rename("new", "replaced"));
  EXPECT_NAME(replaced, "replaced (deleted)");
}

TEST(each_link_is_its_own) {
  make_file("first", "text");
  OK(link("first", "second"));
  const struct user first = open_and_map("first"), second = open_and_map("second");
  OK(rename("second", "third"));
  OK(unlink("first"));
  EXPECT_NAME(first, "first (deleted)");
  EXPECT_NAME(second, "third");
  IN_CHILD { EXPECT_NAME(second, "third"); }
}

TEST(in_proc) {
  const int fd = OK(open("/proc/self/status", O_RDONLY));
  EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", fd)), FORMAT("/proc/%d/status", getpid()));
}
