/* The registers that a context switch carries, besides the general ones. */
#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <sched.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "tests/test.h"

enum { THREADS = 4, ROUNDS = 50 };

static bool may_write_bases(void) { return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE; }

static uintptr_t base_by_call(int request) {
  uintptr_t base;
  OK(syscall(SYS_arch_prctl, request, &base));
  return base;
}

static void set_gs_base(const long* word) {
  if (may_write_bases()) {
    __asm__ volatile("wrgsbase %0" : : "r"(word) : "memory");
  } else {
    OK(syscall(SYS_arch_prctl, ARCH_SET_GS, word));
  }
}

static long word_at_gs(void) {
  long word;
  __asm__ volatile("mov %%gs:0, %0" : "=r"(word) : : "memory");
  return word;
}

static void keep_own_gs_base(int index) {
  for (long round = 0; round < ROUNDS; round++) {
    long words[2] = {index, -index};
    set_gs_base(&words[round % 2]);
    EXPECT_EQ(base_by_call(ARCH_GET_GS), &words[round % 2]);
    pin_to_cpu(round / 4 % 2);
    round % 3 ? (void)sched_yield() : sleep_for(1000);
    EXPECT_EQ(word_at_gs(), words[round % 2]);
  }
}

TEST(each_thread_keeps_its_gs_base) { run_threads(THREADS, keep_own_gs_base); }

PROGRAM(has_no_gs_base) { EXPECT_EQ(base_by_call(ARCH_GET_GS), 0); }

TEST(gs_base_survives_fork_but_not_exec) {
  static const long word = 7;
  set_gs_base(&word);
  IN_CHILD {
    EXPECT_EQ(word_at_gs(), word);
    execute(COMMAND("has_no_gs_base"));
  }
}

/* Nothing that uses thread-local storage may run while the base is wrong. */
TEST(written_fs_base_survives_a_sleep) {
  if (!may_write_bases()) {
    DIES_OF(SIGILL) { __asm__ volatile("rdfsbase %%rax" : : : "rax"); }
    return;
  }
  pin_to_cpu(0);
  CHILD(child) {
    for (;;) sched_yield();
  }
  uintptr_t base = PAGE, call = SYS_nanosleep;
  __asm__ volatile("rdfsbase %%r8; wrfsbase %0; syscall; rdfsbase %0; wrfsbase %%r8"
                   : "+d"(base), "+a"(call)
                   : "D"(DURATION(MILLISECOND)), "S"(NULL)
                   : "rcx", "r8", "r11", "memory");
  EXPECT_EQ(base, PAGE);
  kill_and_reap(child);
}

/* A save may skip a register that has not changed since the last restore. */
static void keep_own_vectors(int index) {
  pin_to_cpu(0);
  for (long round = 0; round < ROUNDS; round++) {
    long value = round % 3 ? index * ROUNDS + round : 0, found = value;
    __asm__ volatile("movq %0, %%xmm7; .rept 3; mov %1, %%eax; syscall; .endr; movq %%xmm7, %0"
                     : "+d"(found)
                     : "i"(SYS_sched_yield)
                     : "rax", "rcx", "r11", "xmm7");
    EXPECT_EQ(found, value);
    if (round % 5 == 0) OK(raise(SIGUSR1));
  }
}

TEST(each_thread_keeps_its_vectors) {
  count_signal(SIGUSR1, 0);
  run_threads(THREADS, keep_own_vectors);
}

enum { X87_ROUND_TO_ZERO = 0xc00 };

static void edit_x87_state(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  ((ucontext_t*)context)->uc_mcontext.fpregs->cwd |= X87_ROUND_TO_ZERO;
}

TEST(handler_edits_x87_state_that_was_never_used) {
  set_info_handler(SIGUSR1, edit_x87_state, 0);
  OK(raise(SIGUSR1));
  unsigned short control;
  __asm__ volatile("fnstcw %0" : "=m"(control));
  EXPECT_EQ(control & X87_ROUND_TO_ZERO, X87_ROUND_TO_ZERO);
}

TEST(rdtscp_tells_the_cpu_and_node) {
  enum { HAS_RDTSCP = 1 << 27 };
  unsigned unused, features = 0;
  __get_cpuid(0x80000001, &unused, &unused, &unused, &features);
  if (!(features & HAS_RDTSCP)) {
    DIES_OF(SIGILL) { __builtin_ia32_rdtscp(&unused); }
    return;
  }
  for (int index = 0; index < THREADS; index++) {
    unsigned cpu, node, told;
    pin_to_cpu(index);
    OK(syscall(SYS_getcpu, &cpu, &node, NULL));
    __builtin_ia32_rdtscp(&told);
    EXPECT_EQ(told, node << 12 | cpu);
  }
}
