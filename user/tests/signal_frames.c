/* Faults, and the machine state that a handler receives and gives back. */
#include <ucontext.h>

#include "tests/test.h"

enum { CANNOT_BE_MAPPED = 8, DIRECTION_FLAG = 0x400, INTERRUPT_FLAG = 0x200, IO_LEVEL = 0x3000 };

TEST(exceptions_become_signals) {
  DIES_OF(SIGILL) { __asm__ volatile("ud2"); }
  DIES_OF(SIGTRAP) { __asm__ volatile("int3"); }
  DIES_OF(SIGTRAP) { __asm__ volatile("pushf; orl $0x100, (%rsp); popf; nop; nop"); }
  DIES_OF(SIGFPE) { __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rax", "rcx", "rdx"); }
  DIES_OF(SIGSEGV) { __asm__ volatile("hlt"); }
  DIES_OF(SIGSEGV) { __asm__ volatile("inb $0x80" ::: "rax"); }
  DIES_OF(SIGSEGV) { __asm__ volatile("int $14"); }
  DIES_OF(SIGSEGV) { peek(KERNEL_ADDRESS); }
  DIES_OF(SIGSEGV) { peek(NON_CANONICAL_ADDRESS); }
}

TEST(fault_cannot_be_blocked_or_ignored) {
  char* hole = free_range(PAGE);
  set_handler(SIGSEGV, SIG_IGN, 0);
  DIES_OF(SIGSEGV) { peek(hole); }
  count_signal(SIGSEGV, 0);
  block(SIGSEGV);
  DIES_OF(SIGSEGV) { peek(hole); }
}

static void repair(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  last_delivery = *info;
  map_at((char*)((uintptr_t)info->si_addr & -PAGE), PAGE, READ_WRITE);
}

TEST(handler_repairs_a_fault) {
  char* page = free_range(PAGE);
  set_info_handler(SIGSEGV, repair, 0);
  poke(page + 5, 1);
  atomic_signal_fence(memory_order_seq_cst);
  EXPECT_EQ(last_delivery.si_addr, page + 5);
  EXPECT_EQ(last_delivery.si_code, SEGV_MAPERR);
  OK(mprotect(page, PAGE, PROT_READ));
  poke(page + 6, 1);
  atomic_signal_fence(memory_order_seq_cst);
  EXPECT_EQ(last_delivery.si_code, SEGV_ACCERR);
  EXPECT_EQ(peek(page + 6), 1);
}

static greg_t* registers_of(void* context) { return ((ucontext_t*)context)->uc_mcontext.gregs; }

static void emulate_instruction(int signal, siginfo_t* info, void* context) {
  greg_t* registers = registers_of(context);
  EXPECT_EQ(info->si_addr, registers[REG_RIP]);
  EXPECT_EQ(__builtin_ia32_readeflags_u64() & DIRECTION_FLAG, 0);
  EXPECT_EQ((uintptr_t)__builtin_frame_address(0) % 16, 0);
  registers[REG_RCX] += signal;
  registers[REG_RIP] += 2;
  registers[REG_EFL] = (registers[REG_EFL] | IO_LEVEL) & ~INTERRUPT_FLAG;
}

TEST(handler_edits_registers_but_not_privileges) {
  long value = 100;
  set_info_handler(SIGILL, emulate_instruction, 0);
  __asm__ volatile("std; ud2; cld" : "+c"(value));
  EXPECT_EQ(value, 100 + SIGILL);
  EXPECT_EQ(__builtin_ia32_readeflags_u64() & (IO_LEVEL | INTERRUPT_FLAG), INTERRUPT_FLAG);
}

static void return_to_nowhere(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  registers_of(context)[REG_RIP] = (greg_t)NON_CANONICAL_ADDRESS;
}

static void spoil_vector_state(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  ((ucontext_t*)context)->uc_mcontext.fpregs = (void*)CANNOT_BE_MAPPED;
}

TEST(bad_frames_kill_only_the_process) {
  set_info_handler(SIGUSR1, return_to_nowhere, 0);
  DIES_OF(SIGSEGV) { raise(SIGUSR1); }
  set_info_handler(SIGUSR1, spoil_vector_state, 0);
  DIES_OF(SIGSEGV) { raise(SIGUSR1); }
  set_handler(SIGUSR1, (void (*)(int))NON_CANONICAL_ADDRESS, 0);
  DIES_OF(SIGSEGV) { raise(SIGUSR1); }
  DIES_OF(SIGSEGV) { __asm__ volatile("xor %%esp, %%esp; syscall" ::"a"(SYS_rt_sigreturn)); }
  count_signal(SIGILL, 0);
  DIES_OF(SIGSEGV) { __asm__ volatile("xor %esp, %esp; ud2"); }
}

static void leave_from_other_stack(int signal) {
  stack_t stack;
  OK(sigaltstack(NULL, &stack));
  EXPECT_EQ(stack.ss_flags, SS_ONSTACK);
  EXPECT((size_t)((char*)&stack - (char*)stack.ss_sp) < stack.ss_size);
  FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
  _exit(signal);
}

TEST(alternate_stack_catches_overflow) {
  FAILS(syscall(SYS_sigaltstack, &(stack_t){.ss_size = 1}, NULL), ENOMEM);
  OK(sigaltstack(&(stack_t){.ss_sp = map_private(MIB), .ss_size = MIB}, NULL));
  set_handler(SIGSEGV, leave_from_other_stack, SA_ONSTACK);
  CHILD(child) { use_stack(GIB); }
  EXPECT_EXIT(child, SIGSEGV);
}

/* Fills the vector registers with `value`, spins until *counter reaches `goal`, and checks them. */
#define HOLD_VECTORS(move, kind, size)                                                             \
  ({                                                                                               \
    char vectors[16][size];                                                                        \
    memset(vectors, value, sizeof vectors);                                                        \
    __asm__ volatile(                                                                              \
        EACH_VECTOR(move                                                                           \
                    " \\n*" #size "(%0), %%" kind                                                  \
                    "\\n") "1: cmp %2, (%1); jl 1b;" EACH_VECTOR(move " %%" kind "\\n, \\n*" #size \
                                                                      "(%0)")::"r"(vectors),       \
        "r"(counter), "r"(goal)                                                                    \
        : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",        \
          "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                           \
    EXPECT_FILLED(vectors, sizeof vectors, value);                                                 \
  })
#define EACH_VECTOR(code) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" code "; .endr;"

static void hold_vectors(char value, const atomic_int* counter, int goal) {
  if (__builtin_cpu_supports("avx")) {
    HOLD_VECTORS("vmovdqu", "ymm", 32);
  } else {
    HOLD_VECTORS("movdqu", "xmm", 16);
  }
}

static void use_vectors(int signal) {
  EXPECT_EQ(__builtin_ia32_stmxcsr() & ROUND_TO_ZERO, 0);
  hold_vectors(2, &deliveries[signal], 0);
  deliveries[signal]++;
}

TEST(vector_state_survives_a_handler) {
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | ROUND_TO_ZERO);
  keep_interrupting(0);
  set_handler(SIGALRM, use_vectors, 0);
  hold_vectors(1, &deliveries[SIGALRM], deliveries[SIGALRM] + 3);
  IN_CHILD { EXPECT_EQ(__builtin_ia32_stmxcsr() & ROUND_TO_ZERO, ROUND_TO_ZERO); }
}

/* The kernel's cipher may borrow the registers. */
TEST(vector_state_survives_getrandom) {
  char vectors[16][16];
  long random[256], result = SYS_getrandom;
  memset(vectors, 1, sizeof vectors);
  __asm__ volatile(EACH_VECTOR("movdqu \\n*16(%1), %%xmm\\n") "syscall;" EACH_VECTOR(
                       "movdqu %%xmm\\n, \\n*16(%1)")
                   : "+a"(result)
                   : "r"(vectors), "D"(random), "S"(sizeof random), "d"(0)
                   : "memory", "rcx", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
                     "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
  EXPECT_EQ(result, sizeof random);
  EXPECT_FILLED(vectors, sizeof vectors, 1);
  for (int i = 1; i < 256; i++) EXPECT(!memmem(random, i * sizeof(long), &random[i], sizeof(long)));
}

TEST(vector_state_survives_preemption) {
  atomic_int* done = (atomic_int*)map_shared(PAGE);
  pin_to_cpu(0);
  CHILD(first) { hold_vectors(1, done, 1); }
  CHILD(second) { hold_vectors(2, done, 1); }
  sleep_for(100 * MILLISECOND);
  *done = 1;
  EXPECT_EXIT(first, 0);
  EXPECT_EXIT(second, 0);
}
