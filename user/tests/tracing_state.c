/* ptrace: a tracee's memory and registers, single steps, breakpoints and watchpoints. */
#include <sys/auxv.h>
#include <sys/uio.h>

#include <elf.h>
#include <sched.h>

#include "tests/runner/tracing.h"
#include "tests/test.h"

enum { TRAP_FLAG = 0x100, INT3 = 0xcc };

static volatile long watched[2];

__attribute__((noipa)) static long twice(long value) { return 2 * value; }

static int open_memory(pid_t pid) { return OK(open(FORMAT("/proc/%d/mem", pid), O_RDWR)); }

TEST(memory) {
  int fd = open_with("file", "original");
  char* private = OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
  char* shared = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
  char* large = map_private(4 * MIB);
  memset(large, 'a', 4 * MIB);
  OK(mprotect(large, 4 * MIB, PROT_NONE));
  TRACEE(child, 0) {
    EXPECT_EQ(watched[0], 7);
    EXPECT_TEXT(private, "B");
    EXPECT_EQ(write_fault(private), SIGSEGV);
    OK(mprotect(large, 4 * MIB, PROT_READ));
    EXPECT_EQ(large[MIB] + large[MIB + PAGE] + large[MIB + 2 * PAGE], 'b' + 'c' + 'a');
  }
  OK(TRACE(PTRACE_POKEDATA, child, watched, 7));
  EXPECT_EQ(word_of(child, watched), 7);
  OK(TRACE(PTRACE_POKETEXT, child, private, 'A'));
  OK(TRACE(PTRACE_POKETEXT, child, private, 'B'));
  OK(TRACE(PTRACE_POKEDATA, child, large + MIB, 'b'));
  OK(TRACE(PTRACE_POKEDATA, child, large + MIB + PAGE, 'c'));
  FAILS(TRACE(PTRACE_POKEDATA, child, shared, 0), EIO);
  FAILS(TRACE(PTRACE_PEEKDATA, child, 8, &(long){0}), EIO);
  FAILS(TRACE(PTRACE_PEEKDATA, child, KERNEL_ADDRESS, &(long){0}), EIO);
  FAILS(TRACE(PTRACE_POKEDATA, child, KERNEL_ADDRESS, 0), EIO);
  RUN_TO(PTRACE_CONT, child, SIGSEGV);
  OK(TRACE(PTRACE_DETACH, child, 0, SIGSEGV));
  EXPECT_EXIT(child, 0);
  EXPECT_TEXT(contents("file"), "original");
  EXPECT_TEXT(private, "original");
  OK(mprotect(large, 4 * MIB, PROT_READ));
  EXPECT_FILLED(large, 4 * MIB, 'a');
}

TEST(memory_file) {
  char* edge = map_private(3 * PAGE) + 2 * PAGE;
  OK(munmap(edge, PAGE));
  TRACEE(child, 0) {
    EXPECT_TEXT(edge - PAGE - 2, "across");
    execute(COMMAND("traced_program"));
  }
  int fd = open_memory(child);
  EXPECT_EQ(pwrite(fd, "across", 6, (long)edge - PAGE - 2), 6);
  EXPECT_EQ(lseek(fd, (long)edge - PAGE - 2, SEEK_SET), edge - PAGE - 2);
  EXPECT_TEXT(take(fd, 3), "acr");
  EXPECT_TEXT(take(fd, 3), "oss");
  char bytes[16];
  EXPECT_EQ(pread(fd, bytes, sizeof bytes, (long)edge - 4), 4);
  FAILS(pread(fd, bytes, 1, (long)edge), EIO);
  FAILS(pread(fd, KERNEL_ADDRESS, 1, (long)watched), EFAULT);
  FAILS(lseek(fd, 0, SEEK_END), EINVAL);
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  EXPECT_EQ(pread(fd, bytes, 1, (long)watched), 0);
  EXPECT_EQ(pread(open_memory(child), bytes, 1, (long)watched), 1);
  kill_and_reap(child);
}

TEST(breakpoint) {
  TRACEE(child, 0) { _exit((int)twice(4)); }
  int fd = open_memory(child);
  long original = word_of(child, twice);
  EXPECT_EQ(pwrite(fd, &(char){(char)INT3}, 1, (long)twice), 1);
  EXPECT_EQ(twice(1), 2);
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  EXPECT_EQ(signal_of(child).si_code, SI_KERNEL);
  struct user_regs_struct registers = registers_of(child);
  EXPECT_EQ(--registers.rip, twice);
  EXPECT_EQ(registers.orig_rax, -1);
  EXPECT_EQ(registers.rdi, 4);
  registers.rdi = 21;
  OK(TRACE(PTRACE_SETREGS, child, 0, &registers));
  OK(TRACE(PTRACE_POKETEXT, child, twice, original));
  RUN_TO_EXIT(child, 42);
}

#define USER_WORD(member) offsetof(struct user, member)

TEST(forbidden_registers) {
  TRACEE(child, 0) {}
  struct user_regs_struct before = registers_of(child);
  EXPECT_EQ(before.fs_base, pthread_self());
  FAILS(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.cs), 0x10), EIO);
  FAILS(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.ss), 0), EIO);
  FAILS(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.gs_base), KERNEL_ADDRESS), EIO);
  FAILS(TRACE(PTRACE_POKEUSER, child, 1, 0), EIO);
  FAILS(TRACE(PTRACE_PEEKUSER, child, sizeof(struct user) + 16, &(long){0}), EIO);
  enum { INTERRUPTS = 0x200, PORT_ACCESS = 0x3000 };
  OK(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.eflags), PORT_ACCESS));
  EXPECT_EQ(registers_of(child).eflags & (INTERRUPTS | PORT_ACCESS), INTERRUPTS);
  OK(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.rip), NON_CANONICAL_ADDRESS));
  RUN_TO(PTRACE_CONT, child, SIGSEGV);
  kill_and_reap(child);
}

TEST(vector_registers) {
  TRACEE(child, 0) {
    long seventh = 5, eighth, base;
    __asm__ volatile("movq %0, %%xmm7; int3; movq %%xmm7, %0; movq %%xmm8, %1; mov %%gs:0, %2"
                     : "+r"(seventh), "=r"(eighth), "=r"(base)
                     :
                     : "xmm7", "xmm8");
    EXPECT_EQ(seventh, 6);
    EXPECT_EQ(eighth, 8);
    EXPECT_EQ(base, 9);
  }
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  OK(TRACE(PTRACE_POKEDATA, child, watched, 9));
  OK(TRACE(PTRACE_POKEUSER, child, USER_WORD(regs.gs_base), watched));
  struct user_fpregs_struct legacy;
  OK(TRACE(PTRACE_GETFPREGS, child, 0, &legacy));
  EXPECT_EQ(legacy.xmm_space[7 * 4]++, 5);
  OK(TRACE(PTRACE_SETFPREGS, child, 0, &legacy));
  legacy.mxcsr = ~0U;
  FAILS(TRACE(PTRACE_SETFPREGS, child, 0, &legacy), EINVAL);

  static struct {
    struct user_fpregs_struct legacy;
    uint64_t present, compacted, rest[2000];
  } all;
  struct iovec buffer = {&all, sizeof all};
  bool has_xsave = MAY_FAIL(TRACE(PTRACE_GETREGSET, child, NT_X86_XSTATE, &buffer), ENODEV);
  int set = has_xsave ? NT_X86_XSTATE : NT_PRFPREG;
  OK(TRACE(PTRACE_GETREGSET, child, set, &buffer));
  EXPECT_LT(buffer.iov_len, sizeof all);
  EXPECT_EQ(all.legacy.xmm_space[7 * 4], 6);
  all.legacy.xmm_space[8 * 4] = 8, all.legacy.xmm_space[8 * 4 + 1] = 0;
  OK(TRACE(PTRACE_SETREGSET, child, set, &buffer));
  all.compacted = 1;
  if (has_xsave) FAILS(TRACE(PTRACE_SETREGSET, child, set, &buffer), EINVAL);
  FAILS(TRACE(PTRACE_GETREGSET, child, 0x999, &buffer), EINVAL);
  RUN_TO_EXIT(child, 0);
}

static void step_by(pid_t tid, int length, int code) {
  size_t before = registers_of(tid).rip;
  RUN_TO(PTRACE_SINGLESTEP, tid, SIGTRAP);
  EXPECT_EQ(registers_of(tid).rip - before, length);
  EXPECT_EQ(registers_of(tid).eflags & TRAP_FLAG, 0);
  EXPECT_EQ(signal_of(tid).si_code, code);
}

static void note_signal(int signal) { watched[0] = signal; }

TEST(single_steps) {
  TRACEE(child, 0) {
    set_handler(SIGUSR1, note_signal, 0);
    __asm__ volatile("int3; nop; mov %0, %%eax; syscall; nop; nop"
                     :
                     : "i"(SYS_getppid)
                     : "rax", "rcx", "r11", "memory");
    EXPECT_EQ(watched[0], SIGUSR1);
  }
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  step_by(child, 1, TRAP_TRACE);
  step_by(child, 5, TRAP_TRACE);
  step_by(child, 2, TRAP_BRKPT);
  EXPECT_EQ(registers_of(child).rax, getpid());
  step_by(child, 1, TRAP_TRACE);
  OK(TRACE(PTRACE_SINGLESTEP, child, 0, SIGUSR1));
  EXPECT_STOP(child, SIGTRAP);
  EXPECT_EQ(registers_of(child).rip, note_signal);
  RUN_TO_EXIT(child, 0);
}

enum { STATUS = 6, CONTROL = 7, ON_EXECUTION = 0, ON_WRITING_8_BYTES = 9, ON_PORTS = 2 };
#define SET_DEBUG(tid, number, value) \
  TRACE(PTRACE_POKEUSER, tid, USER_WORD(u_debugreg[number]), value)
#define ENABLE(slot, condition) (1L << 2 * (slot) | (long)(condition) << (16 + 4 * (slot)))

static void expect_hit(pid_t tid, int slot) {
  RUN_TO(PTRACE_CONT, tid, SIGTRAP);
  EXPECT_EQ(signal_of(tid).si_code, TRAP_HWBKPT);
  long status;
  OK(TRACE(PTRACE_PEEKUSER, tid, USER_WORD(u_debugreg[STATUS]), &status));
  EXPECT_EQ(status & 15, 1 << slot);
}

/* The tracer and the kernel use the same addresses meanwhile, on the same core. */
TEST(watchpoints) {
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  OK(sched_setaffinity(0, sizeof here, &here));
  struct ends pipe = make_pipe(0);
  TRACEE(child, 0) {
    for (long round = 1; round <= 3; round++) {
      EXPECT_EQ(read(pipe.reader, (void*)watched, 1), 1);
      watched[1] = watched[0];
      watched[0] = twice(round);
    }
  }
  PUT(pipe.writer, "abc");
  OK(SET_DEBUG(child, 0, watched));
  OK(SET_DEBUG(child, 2, twice));
  OK(SET_DEBUG(child, CONTROL, ENABLE(0, ON_WRITING_8_BYTES) | ENABLE(2, ON_EXECUTION)));
  for (long round = 1; round <= 3; round++) {
    expect_hit(child, 2);
    EXPECT_EQ(registers_of(child).rip, twice);
    watched[0] = 0;
    expect_hit(child, 0);
    EXPECT_EQ(word_of(child, watched), twice(round));
  }
  RUN_TO_EXIT(child, 0);
}

TEST(forbidden_watchpoints) {
  TRACEE(child, 0) { execute(COMMAND("traced_program")); }
  FAILS(SET_DEBUG(child, 0, KERNEL_ADDRESS), EINVAL);
  FAILS(SET_DEBUG(child, 4, 0), EIO);
  OK(SET_DEBUG(child, 0, (char*)watched + 1));
  FAILS(SET_DEBUG(child, CONTROL, ENABLE(0, ON_WRITING_8_BYTES)), EINVAL);
  FAILS(SET_DEBUG(child, CONTROL, ENABLE(0, ON_PORTS)), EINVAL);
  OK(SET_DEBUG(child, 1, getauxval(AT_ENTRY)));
  OK(SET_DEBUG(child, CONTROL, ENABLE(1, ON_EXECUTION)));
  RUN_TO(PTRACE_CONT, child, SIGTRAP);
  RUN_TO_EXIT(child, 7); /* the new program has none */
}
