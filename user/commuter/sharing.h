/* How the processes of a test share memory, and wait for each other in it. */
#ifndef USER_COMMUTER_SHARING_H
#define USER_COMMUTER_SHARING_H

#include <stdatomic.h>
#include <sys/mman.h>

#include "lib/futex.h"
#include "lib/must.h"

static inline void* shared_memory(size_t size) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return memory;
}

static inline void advance(atomic_int* progress, int reached) {
  *progress = reached;
  MUST(futex(progress, FUTEX_WAKE, 1, NULL));
}

static inline void await(atomic_int* progress, int wanted) {
  for (int seen; (seen = *progress) < wanted;) futex(progress, FUTEX_WAIT, seen, NULL);
}

#endif
