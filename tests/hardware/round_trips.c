/* round_trips futex|pipe CPU COUNT: prints the kernel's counters for so many round trips between a
 * process on CPU 0 and one on CPU. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARENT, CHILD, WARMING_TRIPS = 20, FUTEX_WAIT = 0, FUTEX_WAKE = 1 };

static bool by_pipe;
static int pipes[2][2];
static atomic_int* turn;

static void pin(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) < 0) err(1, "sched_setaffinity");
}

static void give_turn(int to) {
  *turn = to;
  if ((by_pipe ? write(pipes[to][1], "x", 1) : syscall(SYS_futex, turn, FUTEX_WAKE, 1)) < 0)
    err(1, "waking");
}

static void await_turn(int own) {
  char byte;
  if (by_pipe && read(pipes[own][0], &byte, 1) != 1) err(1, "read");
  while (*turn != own) syscall(SYS_futex, turn, FUTEX_WAIT, !own, NULL);
}

static void make_trips(int count, int counters) {
  if (write(counters, "start", 5) < 0) err(1, "start");
  for (int trip = 0; trip < count; trip++) give_turn(CHILD), await_turn(PARENT);
  if (write(counters, "stop", 4) < 0) err(1, "stop");
}

int main(int argc, char** argv) {
  if (argc != 4) errx(2, "usage: round_trips futex|pipe CPU COUNT");
  by_pipe = strcmp(argv[1], "pipe") == 0;
  turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int counters = open("/proc/abel/counters", O_WRONLY);
  if (turn == MAP_FAILED || counters < 0 || pipe(pipes[0]) < 0 || pipe(pipes[1]) < 0)
    err(1, "setting up");
  pid_t child = fork();
  if (child < 0) err(1, "fork");
  pin(child ? 0 : atoi(argv[2]));
  if (child == 0) {
    for (;;) await_turn(CHILD), give_turn(PARENT);
  }

  make_trips(WARMING_TRIPS, counters);
  make_trips(atoi(argv[3]), counters);
  if (kill(child, SIGKILL) < 0 || wait(NULL) < 0) err(1, "ending the child");
  execlp("cat", "cat", "/proc/abel/counters", NULL);
  err(1, "cat");
}
