/* Small things on which C libraries, allocators and servers rely. */
#include <sys/auxv.h>
#include <sys/socket.h>

#include "tests/test.h"

TEST(clone3_takes_the_base_and_size_of_a_stack) {
  char* stack = map_private(PAGE);
  uint64_t arguments[8] = {[4] = SIGCHLD, [5] = (uint64_t)stack, [6] = PAGE};
  long child = SYS_clone3;
  /* The child exits with zero if its stack pointer is at the top. */
  __asm__ volatile(
      "syscall; test %%rax, %%rax; jnz 1f\n"
      "xor %%edi, %%edi; cmp %%rsp, %%rdx; setne %%dil; mov %[exit], %%eax; syscall\n"
      "1:"
      : "+a"(child)
      : "D"(arguments), "S"(sizeof arguments), "d"(stack + PAGE), [exit] "i"(SYS_exit)
      : "rcx", "r11", "memory");
  EXPECT_GT(child, 0);
  EXPECT_EXIT(child, 0);
}

TEST(discarding_works_whatever_the_protection) {
  for (int protection = PROT_NONE; protection <= PROT_READ; protection++) {
    char* page = memset(map_private(PAGE), 1, PAGE);
    OK(mprotect(page, PAGE, protection));
    OK(madvise(page, PAGE, MADV_DONTNEED));
    OK(mprotect(page, PAGE, PROT_READ));
    EXPECT_FILLED(page, PAGE, 0);
  }
}

static char* handler_frame;

static void note_frame(int signal) {
  (void)signal;
  handler_frame = __builtin_frame_address(0);
}

TEST(signal_frame_spares_the_red_zone_and_is_as_small_as_promised) {
  set_handler(SIGUSR1, note_frame, 0);
  char* top = memset(map_private(16 * PAGE), 1, 16 * PAGE) + 16 * PAGE;
  long result = SYS_kill;
  __asm__ volatile("xchg %%rsp, %%rdx; syscall; xchg %%rsp, %%rdx"
                   : "+a"(result)
                   : "D"(getpid()), "S"(SIGUSR1), "d"(top)
                   : "rcx", "r11", "memory");
  EXPECT_EQ(result, 0);
  EXPECT_FILLED(top - 128, 128, 1);
  EXPECT_EQ((uintptr_t)handler_frame % 16, 0);
  EXPECT_LE(top - 128 - handler_frame, getauxval(AT_MINSIGSTKSZ));
}

TEST(fioasync_sets_the_flag) {
  int ends[2];
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  for (int on = 1; on >= 0; on--) {
    OK(ioctl(ends[0], FIOASYNC, &on));
    EXPECT_EQ(fcntl(ends[0], F_GETFL) & O_ASYNC, on ? O_ASYNC : 0);
  }
}

TEST(sync_file_range) {
  int fd = open_with("file", "text");
  OK(sync_file_range(fd, 0, PAGE, SYNC_FILE_RANGE_WRITE));
  FAILS(sync_file_range(fd, -1, PAGE, SYNC_FILE_RANGE_WRITE), EINVAL);
  FAILS(sync_file_range(make_pipe(0).writer, 0, 0, SYNC_FILE_RANGE_WRITE), ESPIPE);
}
