/* Making, copying, changing and locking descriptors. */
#include <sys/eventfd.h>
#include <sys/file.h>

#include "bench/calls/calls.h"

void duplicate_and_close(struct worker* self) { MUST(close(MUST(dup(self->fds[0])))); }

static void open_twice(struct worker* self) {
  open_new_file(self);
  self->fds[1] = MUST(open(self->name, O_RDONLY));
}

static void call_dup2(struct worker* self) { MUST(dup2(self->fds[0], self->fds[1])); }

static void toggle_flags(struct worker* self) {
  MUST(fcntl(self->fds[0], F_SETFL, MUST(fcntl(self->fds[0], F_GETFL)) ^ O_NONBLOCK));
}

static void call_flock(struct worker* self) {
  MUST(flock(self->fds[0], LOCK_EX));
  MUST(flock(self->fds[0], LOCK_UN));
}

static void lock_record(struct worker* self) {
  MUST(fcntl(self->fds[0], F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}));
  MUST(fcntl(self->fds[0], F_SETLK, &(struct flock){.l_type = F_UNLCK, .l_len = 1}));
}

static void open_counter(struct worker* self) { self->fds[0] = MUST(eventfd(0, 0)); }

static void count_and_take(struct worker* self) {
  eventfd_t count;
  MUST(eventfd_write(self->fds[0], 1));
  MUST(eventfd_read(self->fds[0], &count));
}

const struct mode descriptor_modes[] = {
    {"dup", "dup + close", .prepare = open_new_file, .operate = duplicate_and_close},
    {"dup2", "dup2, over an open descriptor", .prepare = open_twice, .operate = call_dup2},
    {"fcntl", "F_GETFL + F_SETFL", .prepare = open_new_file, .operate = toggle_flags},
    {"flock", "flock, lock + unlock", .prepare = open_new_file, .operate = call_flock},
    {"lock-record", "F_SETLK, lock + unlock", .prepare = open_new_file, .operate = lock_record},
    {"eventfd", "eventfd write + read", .prepare = open_counter, .operate = count_and_take},
    {0},
};
