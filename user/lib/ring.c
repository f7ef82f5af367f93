#include "lib/ring.h"

#include <sys/mman.h>

static char* map_part(int fd, size_t size, off_t offset) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, offset);
}

int open_ring(struct ring* ring, unsigned entries, struct io_uring_params parameters) {
  int fd = (int)syscall(SYS_io_uring_setup, entries, &parameters);
  if (fd < 0) return -1;
  const struct io_sqring_offsets sq = parameters.sq_off;
  const struct io_cqring_offsets cq = parameters.cq_off;
  /* On both kernels the array of indices comes last. */
  char* queues = map_part(fd, sq.array + parameters.sq_entries * sizeof(unsigned), 0);
  char* all = map_part(fd, parameters.sq_entries * sizeof *ring->entries, IORING_OFF_SQES);
  if (queues == MAP_FAILED || all == MAP_FAILED) return -1;

  *ring = (struct ring){
      .fd = fd,
      .features = parameters.features,
      .sq_mask = parameters.sq_entries - 1,
      .cq_mask = parameters.cq_entries - 1,
      .sq_head = (atomic_uint*)(queues + sq.head),
      .sq_tail = (atomic_uint*)(queues + sq.tail),
      .sq_flags = (atomic_uint*)(queues + sq.flags),
      .cq_head = (atomic_uint*)(queues + cq.head),
      .cq_tail = (atomic_uint*)(queues + cq.tail),
      .cq_flags = (atomic_uint*)(queues + cq.flags),
      .entries = (struct io_uring_sqe*)all,
      .completions = (struct completion*)(queues + cq.cqes),
  };
  unsigned* indices = (unsigned*)(queues + sq.array);
  for (unsigned index = 0; index < parameters.sq_entries; index++) indices[index] = index;
  return fd;
}
