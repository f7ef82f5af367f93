#include <setjmp.h>

#include "tests/test.h"

char* map_private(size_t size) { return OK(mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0)); }

char* map_shared(size_t size) {
  return OK(mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

void map_at(char* address, size_t size, int protection) {
  EXPECT_EQ(mmap(address, size, protection, ANONYMOUS | MAP_FIXED, -1, 0), address);
}

char* map_file(int fd, size_t size, int sharing) {
  return OK(mmap(NULL, size, READ_WRITE, sharing, fd, 0));
}

void use_stack(long size) {
  char frame[PAGE];
  poke(frame, 1);
  if (size > PAGE) use_stack(size - PAGE);
  EXPECT_EQ(peek(frame), 1);
}

char* free_range(size_t size) {
  char* range = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0));
  OK(munmap(range, size));
  return range;
}

char* before_hole(size_t size) {
  char* pages = map_private(2 * PAGE);
  OK(mprotect(pages + PAGE, PAGE, PROT_NONE));
  return pages + PAGE - size;
}

static _Thread_local sigjmp_buf* recovery;

static void recover(int signal) {
  if (!recovery) FAIL("unexpected signal: %s", strsignal(signal));
  siglongjmp(*recovery, signal);
}

static int fault_from(void (*access)(char*), char* address) {
  set_handler(SIGSEGV, recover, 0);
  set_handler(SIGBUS, recover, 0);
  sigjmp_buf here;
  recovery = &here;
  int signal = sigsetjmp(here, true);
  if (signal == 0) access(address);
  recovery = NULL;
  return signal;
}

static void load(char* address) { peek(address); }
static void store(char* address) { __asm__ volatile("lock orb $0, %0" : "+m"(*address)); }

int read_fault(const char* address) { return fault_from(load, (char*)address); }
int write_fault(char* address) { return fault_from(store, address); }
