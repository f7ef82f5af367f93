/* The requests and options of ptrace, and the kinds of kcmp. */
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <asm/prctl.h>
#include <elf.h>
#include <linux/kcmp.h>
#include <linux/ptrace.h>

#include "flags/probe.h"

/* It exits when this process does. */
static pid_t new_child(void) {
  int ends[2];
  MUST(pipe(ends));
  pid_t child = MUST(fork());
  if (child == 0) _exit(close(ends[1]) || read(ends[0], buffer, 1));
  return child;
}

static pid_t new_tracee(void) {
  pid_t child = new_child();
  MUST(CALL(ptrace, PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL));
  MUST(CALL(ptrace, PTRACE_INTERRUPT, child));
  MUST(waitpid(child, NULL, 0));
  return child;
}

FAMILY(ptrace, "ptrace", "linux/ptrace.h",
       "PTRACE_(?!O_|EVENT|SYSCALL_INFO_|PEEKSIGINFO_|.*FPXREGS).*") {
  if (x == PTRACE_TRACEME || x == PTRACE_ATTACH || x == PTRACE_SEIZE)
    return CALL(ptrace, x, new_child());
  pid_t tracee = new_tracee();
  struct iovec registers = {buffer, sizeof buffer};
  switch (x) {
    case PTRACE_PEEKUSR:
    case PTRACE_POKEUSR: return CALL(ptrace, x, tracee, 0, buffer);
    case PTRACE_GETSIGMASK:
    case PTRACE_SETSIGMASK: return CALL(ptrace, x, tracee, sizeof(long), buffer);
    case PTRACE_ARCH_PRCTL: return CALL(ptrace, x, tracee, buffer, ARCH_GET_FS);
    case PTRACE_GET_SYSCALL_INFO:
    case PTRACE_GET_RSEQ_CONFIGURATION: return CALL(ptrace, x, tracee);
    case PTRACE_SETREGS:
    case PTRACE_SETREGSET:
    case PTRACE_GETREGSET:
      MUST(CALL(ptrace, PTRACE_GETREGS, tracee, 0, buffer));
      return CALL(ptrace, x, tracee, NT_PRSTATUS, x == PTRACE_SETREGS ? (void*)buffer : &registers);
    default: {
      long result = CALL(ptrace, x, tracee, buffer, 0);
      return result == -1 ? CALL(ptrace, x, tracee, buffer, buffer) : result;
    }
  }
}

FAMILY(ptrace_options, "ptrace: options", "linux/ptrace.h", "PTRACE_O_(?!MASK).*") {
  return CALL(ptrace, PTRACE_SETOPTIONS, new_tracee(), 0, x);
}

FAMILY(kcmp, "kcmp", "linux/kcmp.h", "KCMP_(?!TYPES).*") {
  struct kcmp_epoll_slot slot = {MUST(epoll_create1(0)), MUST(epoll_create1(0)), 0};
  MUST(epoll_ctl((int)slot.efd, EPOLL_CTL_ADD, (int)slot.tfd, &(struct epoll_event){0}));
  return CALL(kcmp, getpid(), getpid(), x, slot.tfd,
              x == KCMP_EPOLL_TFD ? (uintptr_t)&slot : slot.tfd);
}
