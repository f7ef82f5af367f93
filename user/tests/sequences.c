/* Restartable sequences. */
#include <sched.h>

#include "tests/test.h"

#define SIGNATURE 0x53053053
enum { UNREGISTER = 1 };

/* musl has no header for these. */
static struct __attribute__((aligned(32))) {
  volatile int first_cpu, cpu;
  const void* volatile sequence;
  unsigned flags;
} area;

static long enroll(int flags, unsigned signature) {
  return syscall(SYS_rseq, &area, sizeof area, flags, signature);
}

/* Loops inside a sequence, so that only an abort ends it. */
__attribute__((noinline)) static void spin_until_aborted(void) {
  __asm__ volatile(
      ".pushsection .data\n"
      ".balign 32\n"
      "1: .quad 0, 2f, 3f - 2f, 4f\n"
      ".popsection\n"
      "lea 1b(%%rip), %%rax\n"
      "mov %%rax, %0\n"
      "2: jmp 2b\n"
      "3: .long %c1\n"
      "4:"
      : "=m"(area.sequence)
      : "i"(SIGNATURE)
      : "rax", "memory");
}

TEST(registration) {
  FAILS(enroll(UNREGISTER, SIGNATURE), EINVAL);
  FAILS(syscall(SYS_rseq, (char*)&area + 8, sizeof area, 0, SIGNATURE), EINVAL);
  FAILS(syscall(SYS_rseq, KERNEL_ADDRESS, sizeof area, 0, SIGNATURE), EFAULT);
  OK(enroll(0, SIGNATURE));
  FAILS(enroll(0, SIGNATURE), EBUSY);
  IN_CHILD { FAILS(enroll(0, SIGNATURE), EBUSY); }
  FAILS(enroll(UNREGISTER, SIGNATURE + 1), EPERM);
  OK(enroll(UNREGISTER, SIGNATURE));
  EXPECT_EQ(area.cpu, -1);
}

TEST(cpu_number_follows_the_thread) {
  OK(enroll(0, SIGNATURE));
  for (int cpu = cpu_count(); cpu >= 0; cpu--) {
    pin_to_cpu(cpu);
    EXPECT_EQ(area.cpu, sched_getcpu());
  }
}

TEST(signal_aborts) {
  OK(enroll(0, SIGNATURE));
  keep_interrupting(0);
  spin_until_aborted();
  EXPECT(!area.sequence);
}

TEST(preemption_aborts) {
  pin_to_cpu(0);
  CHILD(rival) {
    for (;;) continue;
  }
  OK(enroll(0, SIGNATURE));
  spin_until_aborted();
  kill_and_reap(rival);
}

TEST(wrong_signature_kills) {
  DIES_OF(SIGSEGV) {
    OK(enroll(0, SIGNATURE + 1));
    keep_interrupting(0);
    spin_until_aborted();
  }
}
