#include "fuzz/failures.h"

#include <abel/check.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz/layout.h"

enum aspect { NAMES, DESCRIPTORS, MAPPINGS, IDENTITY, ASPECT_COUNT };
static const char* const aspect_names[] = {"names", "descriptors", "mappings", "identity"};

/* Digests of what a program can see. */
struct state {
  uint64_t of[ASPECT_COUNT];
};

static void add_status(uint64_t* digest, const struct stat* status) {
  const uint64_t fields[] = {status->st_ino, status->st_mode, status->st_nlink,
                             status->st_uid, status->st_gid,  status->st_size};
  for (size_t index = 0; index < sizeof fields / sizeof *fields; index++)
    mix(digest, fields[index]);
}

static void observe_names(uint64_t* digest) {
  static const char* const names[] = {".",   "a",   "b",   "c",     "d",   "e",   "l", "s",
                                      "d/a", "d/b", "d/e", "d/e/a", "e/a", "e/d", "t"};
  for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
    struct stat status = {0};
    lstat(names[index], &status);
    add_status(digest, &status);
  }
}

static void observe_descriptors(uint64_t* digest) {
  enum { WATCHED = 16 };
  for (int fd = 3; fd < WATCHED; fd++) {
    struct stat status;
    if (fstat(fd, &status) < 0) continue;
    int unread = 0;
    ioctl(fd, FIONREAD, &unread);
    add_status(digest, &status);
    mix(digest, fd + unread + lseek(fd, 0, SEEK_CUR) + fcntl(fd, F_GETFL));
  }
}

static void observe_mappings(uint64_t* digest) {
  uint64_t text[512] = {0};
  int fd = openat(PROC_FD, "self/maps", O_RDONLY);
  long size = read(fd, text, sizeof text);
  close(fd);
  for (long index = 0; index * 8 < size; index++) mix(digest, text[index]);
}

static struct state observe(void) {
  struct state state = {0};
  observe_names(&state.of[NAMES]);
  observe_descriptors(&state.of[DESCRIPTORS]);
  observe_mappings(&state.of[MAPPINGS]);
  mode_t mask = umask(0);
  umask(mask);
  const uint64_t identity[] = {mask, geteuid(), getegid(), getpgrp()};
  for (int index = 0; index < 4; index++) mix(&state.of[IDENTITY], identity[index]);
  return state;
}

/* EFAULT is for a page that a copy could not bring in. */
static bool blames_memory(long result) {
  return result == -ENOMEM || result == -ENOSPC || result == -ENOBUFS || result == -EAGAIN ||
         result == -ENOLCK || result == -EFAULT;
}

static bool may_change(const struct call* call, long result, enum aspect aspect) {
  /* As on Linux, a bad buffer is noticed after the work, mprotect may stop half way, and mremap
   * empties a fixed destination first. */
  bool replaces = call->number == SYS_mremap && call->arguments[3] & MREMAP_FIXED;
  return result == -EFAULT || ((call->number == SYS_mprotect || replaces) && aspect == MAPPINGS);
}

long call_with_failures(const struct call* call, struct record* record) {
  const struct state before = observe();
  long other_error = 0;
  int changed = -1;
  for (long nth = 1;; nth++) {
    syscall(ABEL_SYS_check, ABEL_CHECK_FAIL, nth, call->number);
    long result = make_call(call);
    bool injected = syscall(ABEL_SYS_check, ABEL_CHECK_FAILED) == 1;
    record->failures += injected;
    if (result >= 0 || !injected) {
      /* A call that fails in any case may give its own error, and have its own effects. */
      if (other_error && other_error != result && other_error != -EINTR) {
        snprintf(record->complaint, sizeof record->complaint, "call %ld gave error %ld",
                 call->number, -other_error);
      } else if (changed >= 0 && result >= 0) {
        snprintf(record->complaint, sizeof record->complaint, "call %ld failed, but changed %s",
                 call->number, aspect_names[changed]);
      }
      return result;
    }
    if (!blames_memory(result)) other_error = result;
    const struct state after = observe();
    for (enum aspect aspect = 0; aspect < ASPECT_COUNT && changed < 0; aspect++) {
      if (after.of[aspect] != before.of[aspect] && !may_change(call, result, aspect))
        changed = (int)aspect;
    }
    if (result == -EFAULT) return make_call(call);
  }
}
