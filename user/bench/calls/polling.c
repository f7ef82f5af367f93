/* Finding the one descriptor among N that is ready. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include "bench/calls/calls.h"
#include "bench/crowds.h"

/* Makes `state` an array for poll, of which only the last is readable. */
static void open_counters(struct worker* self) {
  allow_descriptors(self->size);
  struct pollfd* set = self->state = map_memory(NULL, self->size * sizeof *set, READ_WRITE);
  for (long i = 0; i < self->size; i++) {
    self->fds[1] = MUST(eventfd(i == self->size - 1, 0));
    set[i] = (struct pollfd){.fd = self->fds[1], .events = POLLIN};
  }
}

static void call_poll(struct worker* self) { MUST_MOVE(poll(self->state, self->size, -1), 1); }

static void make_bitmap(struct worker* self) {
  open_counters(self);
  if (self->fds[1] >= FD_SETSIZE) errx(EXIT_FAILURE, "too many descriptors for select");
  const struct pollfd* set = self->state;
  fd_set* bitmap = self->state = map_memory(NULL, sizeof *bitmap, READ_WRITE);
  for (long i = 0; i < self->size; i++) FD_SET(set[i].fd, bitmap);
}

static void call_select(struct worker* self) {
  fd_set bitmap = *(const fd_set*)self->state;
  MUST_MOVE(select(self->fds[1] + 1, &bitmap, NULL, NULL, NULL), 1);
}

static void watch(int set, int fd) {
  MUST(epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}));
}

static void watch_counters(struct worker* self) {
  open_counters(self);
  const struct pollfd* set = self->state;
  self->fds[0] = MUST(epoll_create1(0));
  for (long i = 0; i < self->size; i++) watch(self->fds[0], set[i].fd);
}

static void call_epoll_wait(struct worker* self) {
  struct epoll_event events[2];
  MUST_MOVE(epoll_wait(self->fds[0], events, 2, -1), 1);
}

static void serve_event(struct worker* self) {
  eventfd_t count;
  call_epoll_wait(self);
  MUST(eventfd_read(self->fds[1], &count));
  MUST(eventfd_write(self->fds[1], count));
}

static void call_epoll_ctl(struct worker* self) {
  MUST(epoll_ctl(self->fds[0], EPOLL_CTL_DEL, self->fds[1], NULL));
  watch(self->fds[0], self->fds[1]);
}

static void make_set(struct worker* self) {
  watch_counters(self);
  const struct pollfd* set = self->state;
  for (long i = 0; i < self->size; i++) MUST(close(set[i].fd));
  MUST(close(self->fds[0]));
  MUST(munmap(self->state, self->size * sizeof *set));
}

const struct mode polling_modes[] = {
    {"poll", "poll, N descriptors", .size = 1, .prepare = open_counters, .operate = call_poll},
    {"select", "select, N descriptors", .size = 1, .prepare = make_bitmap, .operate = call_select},
    {"epoll", "epoll_wait, N descriptors", .size = 1, .prepare = watch_counters,
     .operate = call_epoll_wait},
    {"epoll-event", "epoll_wait + read + write, N descriptors", .size = 1,
     .prepare = watch_counters, .operate = serve_event},
    {"epoll-ctl", "epoll_ctl, delete + add, N descriptors", .size = 1, .prepare = watch_counters,
     .operate = call_epoll_ctl},
    {"many-watches", "open and watch N descriptors, and close all", .size = 100,
     .operate = make_set},
    {0},
};
