/* What debuggers do. The counts include the tracee's instructions. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>

#include "bench/calls/calls.h"

static volatile long word;

static void await_stop(pid_t tracee) {
  int status;
  while (waitpid(tracee, &status, __WALL) < 0) {
    if (errno != EINTR) err(EXIT_FAILURE, "waitpid");
  }
  if (!WIFSTOPPED(status)) errx(EXIT_FAILURE, "the tracee has ended");
}

static void run_to_stop(pid_t tracee, int request) {
  MUST(ptrace(request, tracee, NULL, NULL));
  await_stop(tracee);
}

/* Makes fds[0] the ID of a stopped tracee, which will call `body` again and again. */
static void start_tracee(struct worker* self, void (*body)(void)) {
  self->fds[0] = MUST(fork());
  if (self->fds[0] == 0) {
    MUST(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    MUST(kill(getpid(), SIGSTOP));
    for (;;) body();
  }
  await_stop(self->fds[0]);
  MUST(ptrace(PTRACE_SETOPTIONS, self->fds[0], NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL));
}

static void make_call(void) { syscall(SYS_getppid); }
static void break_in(void) { __asm__ volatile("int3"); }
static void write_word(void) { word++; }

static void trace_caller(struct worker* self) { start_tracee(self, make_call); }
static void trace_breaker(struct worker* self) { start_tracee(self, break_in); }
static void trace_writer(struct worker* self) { start_tracee(self, write_word); }

static void watch_writer(struct worker* self) {
  enum { CONTROL = 7, ON_WRITING_8_BYTES = 0x90001 };
  trace_writer(self);
  MUST(ptrace(PTRACE_POKEUSER, self->fds[0], offsetof(struct user, u_debugreg[0]), &word));
  MUST(ptrace(PTRACE_POKEUSER, self->fds[0], offsetof(struct user, u_debugreg[CONTROL]),
              ON_WRITING_8_BYTES));
}

static void open_memory(struct worker* self) {
  char path[32];
  trace_writer(self);
  snprintf(path, sizeof path, "/proc/%d/mem", self->fds[0]);
  self->fds[1] = MUST(open(path, O_RDWR));
}

static void open_handle(struct worker* self) {
  trace_writer(self);
  self->fds[1] = MUST(syscall(SYS_pidfd_open, self->fds[0], 0));
}

/* As strace does it. */
static void follow_call(struct worker* self) {
  long details[11];
  for (int stop = 0; stop < 2; stop++) {
    run_to_stop(self->fds[0], PTRACE_SYSCALL);
    MUST(ptrace(PTRACE_GET_SYSCALL_INFO, self->fds[0], sizeof details, details));
  }
}

static void run_to_trap(struct worker* self) { run_to_stop(self->fds[0], PTRACE_CONT); }
static void single_step(struct worker* self) { run_to_stop(self->fds[0], PTRACE_SINGLESTEP); }

static void exchange_registers(struct worker* self) {
  struct user_regs_struct registers;
  MUST(ptrace(PTRACE_GETREGS, self->fds[0], NULL, &registers));
  MUST(ptrace(PTRACE_SETREGS, self->fds[0], NULL, &registers));
}

static void peek_and_poke(struct worker* self) {
  long seen;
  MUST(syscall(SYS_ptrace, PTRACE_PEEKDATA, self->fds[0], &word, &seen));
  MUST(ptrace(PTRACE_POKEDATA, self->fds[0], &word, seen + 1));
}

static void read_memory(struct worker* self) {
  long seen;
  MUST(pread(self->fds[1], &seen, sizeof seen, (off_t)&word));
}

static void compare_files(struct worker* self) {
  MUST(syscall(SYS_kcmp, self->fds[0], self->fds[0], KCMP_FILE, STDOUT_FILENO, STDERR_FILENO));
}

static void take_descriptor(struct worker* self) {
  MUST(close(MUST(syscall(SYS_pidfd_getfd, self->fds[1], STDERR_FILENO, 0))));
}

const struct mode debugging_modes[] = {
    {"trace-call", "a traced system call, with both stops", .prepare = trace_caller,
     .operate = follow_call},
    {"trace-break", "a breakpoint's stop", .prepare = trace_breaker, .operate = run_to_trap},
    {"trace-step", "a single step", .prepare = trace_writer, .operate = single_step},
    {"trace-watch", "a watchpoint's stop", .prepare = watch_writer, .operate = run_to_trap},
    {"trace-registers", "get + set a tracee's registers", .prepare = trace_writer,
     .operate = exchange_registers},
    {"trace-peek", "peek + poke a tracee's word", .prepare = trace_writer,
     .operate = peek_and_poke},
    {"proc-mem", "pread a word of /proc/PID/mem", .prepare = open_memory, .operate = read_memory},
    {"kcmp", "kcmp, of two files", .prepare = trace_writer, .operate = compare_files},
    {"pidfd-getfd", "pidfd_getfd + close", .prepare = open_handle, .operate = take_descriptor},
    {0},
};
