#include "tests/runner/mounts.h"

#include "tests/test.h"

void mount_tmpfs(const char* path, unsigned long flags, const char* options) {
  MAY_FAIL(mkdir(path, 0755), EEXIST);
  OK(mount("source", path, "tmpfs", flags, options));
}

const char* absolute(const char* name) {
  static char path[PATH_MAX];
  EXPECT(getcwd(path, sizeof path));
  const size_t length = strlen(path);
  snprintf(path + length, sizeof path - length, "/%s", name);
  return path;
}

const char* mount_details(const char* name) {
  static char found[PATH_MAX];
  char line[PATH_MAX], point[PATH_MAX];
  FILE* table = fopen("/proc/self/mountinfo", "re");
  EXPECT(table);
  found[0] = 0;
  while (fgets(line, sizeof line, table)) {
    int start = 0;
    EXPECT_EQ(sscanf(line, "%*s %*s %*s %n%*s %s", &start, point), 1);
    if (strcmp(point, absolute(name)) == 0) snprintf(found, sizeof found, "%s", line + start);
  }
  OK(fclose(table));
  return found;
}

void enter_new_tmpfs(void) {
  mount_tmpfs("entered", 0, "");
  OK(chdir("entered"));
  OK(umount2(".", MNT_DETACH));
}
