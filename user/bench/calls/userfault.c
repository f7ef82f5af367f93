/* Supplying missing pages through a userfaultfd. Each operation ends by discarding them. */
#include "lib/userfault.h"

#include <sys/syscall.h>

#include "bench/calls/calls.h"

/* The watched memory is followed by as much again to copy from. */
static void watch_memory(struct worker* self) {
  char* memory = self->state = map_memory(NULL, 2 * self->size, READ_WRITE);
  touch_pages(memory + self->size, self->size);
  self->fds[0] = (int)MUST(syscall(SYS_userfaultfd, 0));
  MUST(agree_on_features(self->fds[0], 0));
  MUST(watch_missing(self->fds[0], memory, self->size));
}

static void* serve_faults(void* argument) {
  const struct worker self = *(struct worker*)argument;
  for (struct uffd_msg message; read(self.fds[0], &message, sizeof message) > 0;) {
    char* page = (char*)message.arg.pagefault.address;
    MUST(supply(self.fds[0], page, page + self.size, PAGE_BYTES, 0));
  }
  err(EXIT_FAILURE, "read");
}

static void start_server(struct worker* self) {
  watch_memory(self);
  pthread_t server;
  MUST_BE_ZERO(pthread_create(&server, NULL, serve_faults, self));
}

static void discard(struct worker* self) { MUST(madvise(self->state, self->size, MADV_DONTNEED)); }

static void take_faults(struct worker* self) {
  touch_pages(self->state, self->size);
  discard(self);
}

static void copy_ahead(struct worker* self) {
  MUST(supply(self->fds[0], self->state, (char*)self->state + self->size, self->size, 0));
  discard(self);
}

static void zero_ahead(struct worker* self) {
  MUST(supply_zeros(self->fds[0], self->state, self->size));
  discard(self);
}

const struct mode userfault_modes[] = {
    {"userfault", "write each page of N bytes, which another thread supplies", .size = PAGE_BYTES,
     .prepare = start_server, .operate = take_faults},
    {"userfault-copy", "UFFDIO_COPY of N bytes", .size = PAGE_BYTES, .prepare = watch_memory,
     .operate = copy_ahead},
    {"userfault-zero", "UFFDIO_ZEROPAGE of N bytes", .size = PAGE_BYTES, .prepare = watch_memory,
     .operate = zero_ahead},
    {0},
};
