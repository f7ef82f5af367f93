/* Calls that do little but enter the kernel and leave. */
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "bench/calls/calls.h"

static void call_getppid(struct worker* self) {
  (void)self;
  MUST(getppid());
}

static void call_umask(struct worker* self) {
  (void)self;
  umask(S_IWGRP | S_IWOTH);
}

static void call_uname(struct worker* self) {
  (void)self;
  struct utsname name;
  MUST(uname(&name));
}

static void call_getrlimit(struct worker* self) {
  (void)self;
  struct rlimit limit;
  MUST(getrlimit(RLIMIT_NOFILE, &limit));
}

static void call_getrandom(struct worker* self) {
  MUST_MOVE(getrandom(self->state, self->size, 0), self->size);
}

const struct mode entry_modes[] = {
    {"getppid", "a trivial system call", .operate = call_getppid},
    {"umask", "umask", .operate = call_umask},
    {"uname", "uname", .operate = call_uname},
    {"getrlimit", "getrlimit", .operate = call_getrlimit},
    {"getrandom", "getrandom, N bytes", .size = 16, .prepare = own_memory,
     .operate = call_getrandom},
    {0},
};
