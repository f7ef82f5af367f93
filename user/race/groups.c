/* Each call starts a process group that keeps forking on another CPU, and acts on the whole group
 * in the middle of that. It gives the number of members that were missed, which must be zero. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cpus.h"
#include "lib/must.h"
#include "race/subject.h"

enum { NOTHING, KILL, TERMINATE, CATCH, RENICE };
static const char* const kinds[] = {"nothing", "kill", "terminate", "catch", "renice", NULL};
enum { NICENESS = 1, COST = 50 };

static volatile sig_atomic_t caught;
static int cpus;

static void note(int signal) { caught = signal; }

static void start(void) {
  cpus = cpu_count();
  MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, NULL));
}

static void reset(void) {}

/* The C library's fork blocks signals, and one that comes just then may rightly miss the child. */
static _Noreturn void breed(atomic_int* forks, int gate) {
  MUST(setpgid(0, 0));
  pin_to_cpu((sched_getcpu() + 1) % cpus);
  while ((*forks)++ < PLACES && MUST(syscall(SYS_fork)) != 0) continue;
  MUST(read(gate, &(char){0}, 1));
  _exit(!caught && getpriority(PRIO_PROCESS, 0) != NICENESS);
}

static long perform(const struct call* call) {
  static const int signals[] = {[KILL] = SIGKILL, [TERMINATE] = SIGTERM, [CATCH] = SIGUSR1};
  if (call->kind == NOTHING) return 0;
  atomic_int* forks = shared_memory(sizeof *forks);
  int gate[2];
  MUST(pipe(gate));
  MUST(prctl(PR_SET_CHILD_SUBREAPER, 1));
  pid_t leader = MUST(fork());
  if (leader == 0) {
    MUST(close(gate[1]));
    breed(forks, gate[0]);
  }

  while (*forks <= call->first) sched_yield();
  MUST(call->kind == RENICE ? setpriority(PRIO_PGRP, leader, NICENESS)
                            : kill(-leader, signals[call->kind]));
  MUST(close(gate[0]));
  MUST(close(gate[1]));
  long missed = 0;
  for (int status; waitpid(-leader, &status, 0) > 0;) missed += WEXITSTATUS(status) != 0;
  MUST(munmap(forks, sizeof *forks));
  return missed;
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  (void)state, (void)call, (void)progress;
  return 0;
}

const struct subject groups = {"groups", kinds, start, reset, perform, model, true, COST};
