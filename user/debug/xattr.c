/* Shows, sets and removes extended attributes, for which BusyBox has no command. It does not follow
 * symbolic links. */
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "lib/arguments.h"
#include "lib/must.h"

static long checked(long result, const char* path) {
  if (result < 0) err(EXIT_FAILURE, "%s", path);
  return result;
}

static void show(const char* path) {
  static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
  const char* end = names + checked(llistxattr(path, names, sizeof names), path);
  for (const char* name = names; name < end; name += strlen(name) + 1) {
    const long size = checked(lgetxattr(path, name, value, sizeof value), path);
    printf("%s %s=", path, name);
    fwrite(value, 1, size, stdout);
    putchar('\n');
  }
}

int main(int argc, char** argv) {
  const char* verb = argc > 2 ? argv[1] : "";
  if (strcmp(verb, "show") == 0) {
    for (int index = 2; index < argc; index++) show(argv[index]);
  } else if (strcmp(verb, "set") == 0 && argc == 5) {
    checked(lsetxattr(argv[2], argv[3], argv[4], strlen(argv[4]), 0), argv[2]);
  } else if (strcmp(verb, "remove") == 0 && argc == 4) {
    checked(lremovexattr(argv[2], argv[3]), argv[2]);
  } else {
    errx(EXIT_USAGE, "usage: xattr show FILE... | set FILE NAME VALUE | remove FILE NAME");
  }
  MUST(fflush(stdout));
}
