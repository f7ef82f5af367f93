/* The flags of the calls on memory. */
#include <sys/mman.h>

#include "flags/probe.h"

enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, READ_WRITE = PROT_READ | PROT_WRITE };

static long new_page(int flags) { return MUST(CALL(mmap, NULL, PAGE, READ_WRITE, flags, -1)); }

static long free_address(void) {
  long page = new_page(ANONYMOUS);
  MUST(CALL(munmap, page, PAGE));
  return page;
}

FAMILY(mmap, "mmap", "linux/mman.h", "MAP_(?!TYPE|HUGE_).*") {
  if (x & MAP_TYPE) return CALL(mmap, NULL, PAGE, READ_WRITE, x, new_file());
  return CALL(mmap, x == MAP_32BIT ? 0 : free_address(), PAGE, READ_WRITE, ANONYMOUS | x, -1);
}

FAMILY(mprotect, "mprotect", "linux/mman.h", "PROT_.*") {
  int flags = x == PROT_GROWSDOWN ? ANONYMOUS | MAP_GROWSDOWN : ANONYMOUS;
  return CALL(mprotect, new_page(flags), PAGE, x);
}

FAMILY(madvise, "madvise", "linux/mman.h", "MADV_.*") {
  return CALL(madvise, new_page(x == MADV_REMOVE ? MAP_SHARED | MAP_ANONYMOUS : ANONYMOUS), PAGE,
              x);
}

FAMILY(mremap, "mremap", "linux/mman.h", "MREMAP_.*") {
  long page = new_page(ANONYMOUS);
  return CALL(mremap, page, PAGE, PAGE, x | MREMAP_MAYMOVE, free_address());
}

FAMILY(msync, "msync", "linux/mman.h", "MS_.*") {
  return CALL(msync, new_page(ANONYMOUS), PAGE, x);
}

FAMILY(mlockall, "mlockall", "linux/mman.h", "MCL_.*") {
  return CALL(mlockall, x == MCL_ONFAULT ? x | MCL_CURRENT : x);
}

FAMILY(mlock, "mlock2", "linux/mman.h", "MLOCK_.*") {
  return CALL(mlock2, new_page(ANONYMOUS), PAGE, x);
}

FAMILY(membarrier, "membarrier", "linux/membarrier.h", "MEMBARRIER_CMD_(?!FLAG).*") {
  /* A command that needs registering is followed by the command that registers. */
  if (CALL(membarrier, x) == -1 && errno == EPERM) MUST(CALL(membarrier, x << 1));
  return CALL(membarrier, x);
}
