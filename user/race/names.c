/* Four names in two directories. A state holds the file that each names, by the value of the call
 * that made it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/fs.h>

#include "lib/must.h"
#include "race/subject.h"

enum { OPEN, CREATE, CREATE_NEW, LINK, UNLINK, RENAME, RENAME_IF_NEW, EXCHANGE };
static const char* const kinds[] = {"open",   "create",        "create-new", "link", "unlink",
                                    "rename", "rename-if-new", "exchange",   NULL};
static const char* const paths[PLACES] = {"x/a", "x/b", "y/a", "y/b"};

static void start(void) {
  umask(0);
  MUST(mkdir("x", 0777));
  MUST(mkdir("y", 0777));
}

static void reset(void) {
  for (int place = 0; place < PLACES; place++) unlink(paths[place]);
}

/* A file's mode says which it is. */
static long open_and_identify(const char* path, int flags, int mode) {
  int fd = open(path, flags, mode);
  if (fd < 0) return -errno;
  struct stat status;
  MUST(fstat(fd, &status));
  MUST(close(fd));
  return status.st_mode & 0777;
}

static long rename_with(const char* from, const char* to, int flags) {
  return outcome(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, flags));
}

static long perform(const struct call* call) {
  const char *first = paths[call->first], *second = paths[call->second];
  switch (call->kind) {
    case OPEN: return open_and_identify(first, O_RDONLY, 0);
    case CREATE: return open_and_identify(first, O_CREAT, call->value);
    case CREATE_NEW: return open_and_identify(first, O_CREAT | O_EXCL, call->value);
    case LINK: return outcome(link(first, second));
    case UNLINK: return outcome(unlink(first));
    case RENAME: return rename_with(first, second, 0);
    case EXCHANGE: return rename_with(first, second, RENAME_EXCHANGE);
    default:
      if (!planted) return rename_with(first, second, RENAME_NOREPLACE);
      return outcome(link(first, second) ?: unlink(first));
  }
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  long *first = &state->at[call->first], *second = &state->at[call->second];
  long file = *first, displaced = *second;
  /* As on Linux, a link that is refused found its file first, and the other name later. */
  if (call->kind == LINK && call->result == -EEXIST) {
    bool found_file = progress->half_done;
    progress->half_done = !found_file && file;
    return found_file && displaced ? -EEXIST : -ENOENT;
  }
  if (call->kind == CREATE_NEW && file) return -EEXIST;
  if (call->kind == CREATE || call->kind == CREATE_NEW) return *first = file ?: call->value;
  if (!file || (call->kind == EXCHANGE && !displaced)) return -ENOENT;
  if (call->kind == OPEN) return file;
  if (call->kind == UNLINK) return *first = 0;
  if ((call->kind == RENAME_IF_NEW || call->kind == LINK) && displaced) return -EEXIST;
  if (file == displaced) return 0;
  if (call->kind != LINK) *first = call->kind == EXCHANGE ? displaced : 0;
  *second = file;
  return 0;
}

const struct subject names = {"names", kinds, start, reset, perform, model, false, 1};
