/* A guest program that does what test_failures.py asks, and prints the errors that it gets. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, CHUNK_BYTES = 1 << 20, UNASSIGNED_CALL = 100000 };

static void report(long result) { puts(result < 0 ? strerror(errno) : "succeeded"); }

static void pass_bad_pointers(void) {
  const unsigned long unmapped = 8;
  const unsigned long non_canonical = 0x0000800000000000;
  const unsigned long kernel_text = 0xffffffff80100000;
  const unsigned long addresses[] = {unmapped, non_canonical, kernel_text};
  int pipe_ends[2];
  if (pipe(pipe_ends) < 0) return;
  for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
    report(syscall(SYS_write, pipe_ends[1], addresses[i], 1));
    report(syscall(SYS_fstat, pipe_ends[0], addresses[i]));
    report(syscall(SYS_open, addresses[i], 0));
    report(syscall(SYS_execve, "/bin/true", addresses[i], NULL));
  }
}

static int eat_memory(void) {
  for (;;) {
    volatile char* chunk =
        mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) return errno;
    for (int offset = 0; offset < CHUNK_BYTES; offset += PAGE_BYTES) chunk[offset] = 1;
  }
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (strcmp(argv[1], "hog") == 0) return eat_memory();
  if (strcmp(argv[1], "pointers") == 0) pass_bad_pointers();
  if (strcmp(argv[1], "exec") == 0) report(execv(argv[2], &argv[2]));
  if (strcmp(argv[1], "call") == 0) {
    report(syscall(SYS_kexec_load, 0, 0, NULL, 0));
    report(syscall(UNASSIGNED_CALL));
  }
  return 0;
}
