/* Usage: churn DIRECTORY MIRROR SEED STEPS
 *
 * Makes the same random calls in two directories, and fails at the first whose results differ. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { LONGEST = 70000, EXCHANGE = 2 };

enum kind {
  WRITE,
  SCATTER,
  READ,
  MAP,
  TRUNCATE,
  ALLOCATE,
  PUNCH,
  ATTRIBUTE,
  FSYNC, /* these open the first name */
  LINK,
  SYMLINK,
  UNLINK,
  MKDIR,
  RMDIR,
  RENAME,
  SWAP,
  CHMOD,
  EVICT,
  KINDS
};

struct step {
  enum kind kind;
  char name[300], other[300];
  off_t offset;
  size_t size;
};

static char pattern[LONGEST];

static long below(long limit) { return random() % limit; }

static void choose_name(char* name, size_t size) {
  static const char* const folders[] = {"", "", "", "0/", "1/", "0/1/"};
  const int width = below(8) ? 1 : 200;
  snprintf(name, size, "%s%0*ld", folders[below(6)], width, below(below(2) ? 3 : 12));
}

static long hash_of(const char* bytes, long size) {
  unsigned long hash = (unsigned long)size;
  for (long i = 0; i < size; i++) hash = hash * 31 + (unsigned char)bytes[i];
  return size < 0 ? size : (long)(hash >> 1);
}

static long write_through_mapping(int fd, const struct step* step) {
  const off_t size = lseek(fd, 0, SEEK_END);
  if (step->offset + (off_t)step->size > size) return 0;
  char* bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (bytes == MAP_FAILED) return -1;
  memcpy(bytes + step->offset, pattern, step->size);
  return munmap(bytes, size);
}

/* Three of them fit the smallest block. */
static long change_attribute(int fd, const struct step* step) {
  char name[] = "user.0", old[300];
  name[sizeof name - 2] += (char)(step->offset % 3);
  const long hash = hash_of(old, fgetxattr(fd, name, old, sizeof old));
  const size_t size = step->size % (step->offset % 2 ? 40 : sizeof old);
  return (step->size % 4 ? fsetxattr(fd, name, pattern, size, 0) : fremovexattr(fd, name)) ?: hash;
}

static long use_file(int fd, const struct step* step) {
  static char found[LONGEST];
  const off_t size = (off_t)step->size;
  switch (step->kind) {
    case WRITE: return pwrite(fd, pattern, step->size, step->offset);
    case SCATTER:
      for (off_t i = 0; i < size % 500; i++) {
        if (pwrite(fd, pattern + i, 1, step->offset + i * 8192) < 0) return -1;
      }
      return 0;
    case READ: return hash_of(found, pread(fd, found, step->size, step->offset));
    case MAP: return write_through_mapping(fd, step);
    case TRUNCATE: return ftruncate(fd, step->offset);
    case ALLOCATE: return fallocate(fd, size % 2 ? FALLOC_FL_KEEP_SIZE : 0, step->offset, size);
    case PUNCH:
      return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, step->offset, size);
    case ATTRIBUTE: return change_attribute(fd, step);
    default: return size % 2 ? fsync(fd) : fdatasync(fd);
  }
}

static long evict(void) {
  const int fd = open("/proc/sys/vm/drop_caches", O_WRONLY);
  return write(fd, "3", 1) + close(fd);
}

static long make_call(int root, const struct step* step) {
  switch (step->kind) {
    case LINK: return linkat(root, step->name, root, step->other, 0);
    case SYMLINK:
      return symlinkat(step->size % 2 ? "/none/a" : pattern + LONGEST - 500, root, step->name);
    case UNLINK: return unlinkat(root, step->name, 0);
    case MKDIR: return mkdirat(root, step->name, 0755);
    case RMDIR: return unlinkat(root, step->name, AT_REMOVEDIR);
    case RENAME: return renameat(root, step->name, root, step->other);
    case SWAP: return syscall(SYS_renameat2, root, step->name, root, step->other, EXCHANGE);
    case CHMOD: return fchmodat(root, step->name, 0700 | (step->size & 077), 0);
    case EVICT: return step->size % 16 ? 0 : evict();
    default: break;
  }
  const int fd = openat(root, step->name, O_RDWR | O_CREAT | O_NOFOLLOW, 0644);
  if (fd < 0) return -1;
  const long result = use_file(fd, step);
  close(fd);
  return result;
}

static long outcome(int root, const struct step* step) {
  const long result = make_call(root, step);
  return result < 0 ? -errno : result;
}

int main(int argc, char** argv) {
  if (argc != 5) return EXIT_FAILURE;
  const int tested = open(argv[1], O_DIRECTORY);
  const int mirror = open(argv[2], O_DIRECTORY);
  srandom(strtoul(argv[3], NULL, 10));
  for (size_t i = 0; i + 1 < sizeof pattern; i++) pattern[i] = (char)('A' + below(26));

  for (long count = 0; count < strtol(argv[4], NULL, 10); count++) {
    struct step step = {.kind = (enum kind)below(KINDS)};
    step.offset = below(below(2) ? 9000 : 300000);
    step.size = 1 + below(below(2) ? 3000 : LONGEST - 1);
    choose_name(step.name, sizeof step.name);
    choose_name(step.other, sizeof step.other);
    pattern[below(1000)]++;
    const long found = outcome(tested, &step);
    const long wanted = outcome(mirror, &step);
    if (found == wanted) continue;
    printf("step %ld, of kind %d on %s, gave %ld, not %ld\n", count, step.kind, step.name, found,
           wanted);
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
