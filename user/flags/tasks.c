/* The flags, options and limits of the calls on processes, signals, scheduling and time. */
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/ioprio.h>
#include <linux/reboot.h>

#include "flags/probe.h"

#define CLOCKS "CLOCK_.*"

/* The child may share our stack, so it exits without touching memory. */
static long clone_and_exit(long flags) {
  enum { SIZE = 11, PIDFD = 1, CHILD_TID = 2, PARENT_TID = 3, CGROUP = 10 };
  uint64_t arguments[SIZE] = {
      flags, [PIDFD] = (uintptr_t)&buffer[0], [CHILD_TID] = (uintptr_t)&buffer[1],
      [PARENT_TID] = (uintptr_t)&buffer[2], [CGROUP] = STDIN_FILENO};
  long result = SYS_clone3;
  __asm__ volatile(
      "syscall; test %%rax, %%rax; jnz 1f; mov %3, %%eax; xor %%edi, %%edi; syscall; 1:"
      : "+a"(result)
      : "D"(arguments), "S"(sizeof arguments), "i"(SYS_exit)
      : "rcx", "r11", "memory");
  errno = (int)-result;
  return result < 0 ? -1 : 0;
}

FAMILY(clone, "clone clone3", "linux/sched.h", "CLONE_(?!ARGS_).*") {
  return clone_and_exit(x & (CLONE_THREAD | CLONE_SIGHAND) ? x | CLONE_SIGHAND | CLONE_VM : x);
}

FAMILY(unshare, "unshare", "linux/sched.h", "CLONE_(?!ARGS_).*") { return CALL(unshare, x); }

static pid_t new_zombie(void) {
  pid_t child = MUST(fork());
  if (child == 0) _exit(0);
  MUST(waitid(P_PID, child, (siginfo_t*)buffer, WEXITED | WNOWAIT));
  return child;
}

FAMILY(wait, "wait4 waitid", "linux/wait.h", "(__)?W[A-Z]+") {
  if (x == __WCLONE) MUST(clone_and_exit(0));
  return CALL(waitid, P_ALL, new_zombie(), buffer, x | WEXITED);
}

FAMILY(wait_for, "waitid: whom for", "linux/wait.h", "P_.*") {
  pid_t child = new_zombie();
  long id = x == P_PID ? child : x == P_PIDFD ? MUST(CALL(pidfd_open, child)) : 0;
  return CALL(waitid, x, id, buffer, WEXITED);
}

FAMILY(pidfd, "pidfd_open", "linux/pidfd.h", "PIDFD_.*") { return CALL(pidfd_open, getpid(), x); }

FAMILY(prctl, "prctl", "linux/prctl.h",
       "PR_(?!SET_(MM|PTRACER|VMA)_|.*ONEXEC)((.*_)?[GS]ET_.*|CAPBSET_.*|TASK_.*|MPX_.*|MCE_KILL"
       "(_GET)?|CAP_AMBIENT|SCHED_CORE|PAC_RESET_KEYS)") {
  switch (x) {
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_TSC:
    case PR_CAP_AMBIENT: return CALL(prctl, x, 1);
    case PR_SET_MM: return CALL(prctl, x, PR_SET_MM_MAP_SIZE, buffer);
    case PR_SET_SECCOMP: return CALL(prctl, x, 2, buffer);
    default: {
      long result = CALL(prctl, x, 0);
      return result == -1 && errno == EFAULT ? CALL(prctl, x, buffer) : result;
    }
  }
}

FAMILY(arch_prctl, "arch_prctl", "asm/prctl.h", "ARCH_([GS]ET|REQ|MAP)_.*") {
  if (x == ARCH_SET_FS) return CALL(arch_prctl, x, __builtin_thread_pointer());
  return CALL(arch_prctl, x, buffer);
}

FAMILY(personality, "personality", "linux/personality.h",
       "PER_LINUX(32)?|UNAME26|(ADDR|FDPIC|MMAP|READ|SHORT|WHOLE|STICKY)_.*") {
  return CALL(personality, x);
}

FAMILY(rlimit, "setrlimit prlimit64", "asm/resource.h", "RLIMIT_.*") {
  MUST(CALL(getrlimit, x, buffer));
  return CALL(setrlimit, x, buffer);
}

FAMILY(rusage, "getrusage", "linux/resource.h", "RUSAGE_.*") { return CALL(getrusage, x, buffer); }

FAMILY(sigaction, "rt_sigaction", "asm/signal.h", "SA_.*") {
  return CALL(rt_sigaction, SIGUSR1, ((long[4]){0, x}), NULL, sizeof(long));
}

FAMILY(sigaltstack, "sigaltstack", "linux/signal.h", "SS_(?!FLAG_BITS).*") {
  return CALL(sigaltstack,
              (&(stack_t){.ss_sp = buffer, .ss_flags = (int)x, .ss_size = sizeof buffer}));
}

FAMILY(policy, "sched_setscheduler", "linux/sched.h", "SCHED_(?!FLAG_).*") {
  return CALL(sched_setscheduler, 0, x, &(int){x == SCHED_FIFO || x == SCHED_RR});
}

FAMILY(sched_flags, "sched_setattr", "linux/sched.h", "SCHED_FLAG_(?!.*ALL|.*CLAMP$).*") {
  enum { SIZE = 7 };
  return CALL(sched_setattr, 0, ((uint64_t[SIZE]){SIZE * sizeof(uint64_t), x}));
}

FAMILY(priority, "getpriority setpriority", "linux/resource.h", "PRIO_(?!MIN|MAX).*") {
  return CALL(getpriority, x);
}

FAMILY(ioprio, "ioprio_set", "linux/ioprio.h", "IOPRIO_CLASS_(NONE|RT|BE|IDLE)") {
  return CALL(ioprio_set, IOPRIO_WHO_PROCESS, 0, x << IOPRIO_CLASS_SHIFT);
}

/* The other commands would end the survey. */
FAMILY(reboot, "reboot", "linux/reboot.h", "LINUX_REBOOT_CMD_(CAD_.*|KEXEC)") {
  return CALL(reboot, LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, x);
}

FAMILY(futex, "futex", "linux/futex.h",
       "FUTEX_(?!OP|32|.*(_PRIVATE|_MASK|_MAX|_ANY|_DIED|WAITERS)$).*") {
  static const struct timespec at_once;
  buffer[0] = x == FUTEX_UNLOCK_PI ? gettid() : 0;
  long operation = x == FUTEX_CLOCK_REALTIME ? x | FUTEX_WAIT_BITSET : x;
  int is_requeue = x == FUTEX_CMP_REQUEUE || x == FUTEX_CMP_REQUEUE_PI;
  long result = CALL(futex, &buffer[0], operation, x == FUTEX_CMP_REQUEUE_PI, &at_once, &buffer[1],
                     !is_requeue);
  return result == -1 && errno == ETIMEDOUT ? 0 : result;
}

FAMILY(gettime, "clock_gettime clock_getres", "linux/time.h", CLOCKS) {
  return CALL(clock_gettime, x, buffer);
}

FAMILY(nanosleep, "clock_nanosleep", "linux/time.h", CLOCKS) {
  return CALL(clock_nanosleep, x, TIMER_ABSTIME, buffer);
}

FAMILY(timer, "timer_create", "linux/time.h", CLOCKS) {
  return CALL(timer_create, x, NULL, buffer);
}

FAMILY(timer_notice, "timer_create: notices", "asm/siginfo.h", "SIGEV_(?!MAX|PAD).*") {
  struct sigevent event = {.sigev_signo = SIGUSR1, .sigev_notify = (int)x};
  event.sigev_notify_thread_id = gettid();
  return CALL(timer_create, CLOCK_MONOTONIC, &event, buffer);
}

FAMILY(itimer, "setitimer getitimer", "linux/time.h", "ITIMER_.*") {
  return CALL(setitimer, x, buffer);
}

FAMILY(timerfd, "timerfd_create", "linux/time.h", CLOCKS) { return CALL(timerfd_create, x); }

FAMILY(timerfd_set, "timerfd_settime", "linux/timerfd.h", "TFD_TIMER_.*") {
  return CALL(timerfd_settime, MUST(CALL(timerfd_create, CLOCK_REALTIME)), x, buffer);
}
