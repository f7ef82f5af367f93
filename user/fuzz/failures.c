#include "fuzz/failures.h"

#include <abel/abi.h>
#include <abel/check.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/contents.h"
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
  for (int fd = 3; fd < WATCHED_DESCRIPTORS; fd++) {
    struct stat status;
    if (fstat(fd, &status) < 0) continue;
    add_status(digest, &status);
    mix(digest, fd + fcntl(fd, F_GETFL));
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
  /* As on Linux, a bad buffer for a result is noticed after the work, mprotect may stop half way,
   * and mremap empties a fixed destination first. */
  bool replaces = call->number == SYS_mremap && call->arguments[3] & MREMAP_FIXED;
  return result == -EFAULT || ((call->number == SYS_mprotect || replaces) && aspect == MAPPINGS);
}

static const char* changed_state(const struct call* call, long result, const struct state* before) {
  const struct state after = observe();
  for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
    if (after.of[aspect] != before->of[aspect] && !may_change(call, result, aspect))
      return aspect_names[aspect];
  }
  return NULL;
}

/* So that nothing changes behind the next call. */
static void await_new_process(const struct call* call, long result) {
  bool is_new = call->number == SYS_fork || call->number == SYS_clone ||
                call->number == SYS_clone3 || call->number == ABEL_SYS_spawn;
  const int until = WEXITED | WSTOPPED | WNOWAIT | __WALL;
  while (is_new && result > 0 && waitid(P_PID, result, &(siginfo_t){0}, until) < 0 &&
         errno == EINTR) {
  }
}

/* Once a child has been stopped, its parent goes on to other lines and changes what they share. */
#define COMPLAIN(format, ...)                                                          \
  (void)(record->line == line && snprintf(record->complaint, sizeof record->complaint, \
                                          "call %ld " format, call->number, __VA_ARGS__))

long call_with_failures(const struct call* call, struct record* record) {
  static struct contents held, left;
  const int line = record->line;
  const struct state before = observe();
  observe_contents(call, &held);
  long other_error = 0;
  const char *changed = NULL, *wrong = NULL;
  for (long nth = 1;; nth++) {
    syscall(ABEL_SYS_check, ABEL_CHECK_FAIL, nth, call->number);
    long result = make_call(call);
    bool injected = syscall(ABEL_SYS_check, ABEL_CHECK_FAILED) == 1;
    record->failures += injected;
    await_new_process(call, result);

    /* A bad pointer is held to the same rule as a lack of memory, and may cut a transfer short. */
    if (result == -EFAULT || (injected && result < 0 && blames_memory(result))) {
      observe_contents(call, &left);
      /* As on Linux, a timer is set, and so loses its expiries, before its old setting is stored.
       */
      if (call->number == SYS_timerfd_settime) held.readable_anonymous = 0;
      wrong = changed_contents(&held, &left);
      if (wrong) COMPLAIN("failed with error %ld, but changed %s", -result, wrong);
    } else if (result > 0 && is_transfer(call)) {
      observe_contents(call, &left);
      wrong = miscounted_contents(call, result, &held, &left);
      if (wrong) COMPLAIN("gave a count that is not %s", wrong);
    }
    if (wrong) return result;

    if (result >= 0 || !injected) {
      /* A call that fails in any case may give its own error, and have its own effects. */
      if (other_error && other_error != result && other_error != -EINTR) {
        COMPLAIN("gave error %ld", -other_error);
      } else if (changed && result >= 0) {
        COMPLAIN("failed, but changed %s", changed);
      }
      return result;
    }
    if (!blames_memory(result)) other_error = result, observe_contents(call, &held);
    if (!changed) changed = changed_state(call, result, &before);
    if (result == -EFAULT) return make_call(call);
  }
}
