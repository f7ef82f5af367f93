/* collect LINKS PATH...: prints files and trees for tools/abel/guest/collector.py to read.
 *
 * Each file is its name, starting at PATH's last component, and a NUL; a line with its mode and its
 * time of modification in nanoseconds; and its contents in pieces, each after a line with its size.
 * The last size is zero, or an error number negated. So a file need not know its own size, as those
 * in /proc do not. A lone NUL comes last, to show that nothing is missing.
 *
 * A symbolic link stands for what it points to, unless the directory LINKS holds the same link
 * under the same name. The host has that one already. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/must.h"

struct ancestor {
  const struct stat* status;
  const struct ancestor* parent;
};

static int host_links;

static bool host_has_link(const char* name) {
  static char ours[PATH_MAX];
  static char theirs[PATH_MAX];
  ssize_t length = readlink(name, ours, sizeof ours);
  return length > 0 && readlinkat(host_links, name, theirs, sizeof theirs) == length &&
         memcmp(ours, theirs, length) == 0;
}

static bool is_among(const struct stat* status, const struct ancestor* ancestor) {
  for (; ancestor; ancestor = ancestor->parent) {
    const struct stat* other = ancestor->status;
    if (other->st_dev == status->st_dev && other->st_ino == status->st_ino) return true;
  }
  return false;
}

/* Returns zero or an error number. */
static int print_contents(const char* name) {
  static char piece[1 << 16];
  int fd = open(name, O_RDONLY | O_NONBLOCK);
  if (fd < 0) return errno;
  ssize_t size = 0;
  while ((size = read(fd, piece, sizeof piece)) > 0) {
    printf("%zd\n", size);
    fwrite(piece, 1, size, stdout);
  }
  int error = size < 0 ? errno : 0;
  close(fd);
  return error;
}

static void print_tree(const char* name, const struct ancestor* parent) {
  if (host_has_link(name)) {
    printf("%s%c%d 0\n0\n", name, '\0', S_IFLNK);
    return;
  }
  struct stat status = {0};
  int error = stat(name, &status) < 0 ? errno : is_among(&status, parent) ? ELOOP : 0;
  printf("%s%c%u %lld\n", name, '\0', status.st_mode,
         status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec);
  DIR* directory = NULL;
  if (!error && S_ISREG(status.st_mode)) error = print_contents(name);
  if (!error && S_ISDIR(status.st_mode) && !(directory = opendir(name))) error = errno;
  printf("%d\n", -error);
  if (!directory) return;

  for (const struct dirent* entry; (entry = readdir(directory));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    char* child = NULL;
    MUST(asprintf(&child, "%s/%s", name, entry->d_name));
    print_tree(child, &(struct ancestor){&status, parent});
    free(child);
  }
  closedir(directory);
}

int main(int argc, char** argv) {
  if (argc < 3) errx(EXIT_FAILURE, "usage: collect LINKS PATH...");
  host_links = open(argv[1], O_PATH);
  for (int i = 2; i < argc; i++) {
    char* slash = strrchr(argv[i], '/');
    if (!slash) errx(EXIT_FAILURE, "%s: not an absolute path", argv[i]);
    *slash = '\0';
    if (chdir(slash == argv[i] ? "/" : argv[i]) == 0) print_tree(slash + 1, NULL);
  }
  putchar('\0');
  MUST(fflush(stdout));
}
