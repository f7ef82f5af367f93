#include "lib/leaks.h"

#include <abel/check.h>
#include <fcntl.h>
#include <mqueue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/isolate.h"
#include "lib/must.h"

enum { SETTLING_ROUNDS = 100, ROUND_MICROSECONDS = 10000, MAX_KINDS = 256 };
/* The caller's output takes a few pages, in its pipe and in whatever reads that. */
enum { SLACK_PAGES = 8, SLACK_KIB = 64 };

struct holdings {
  long free_kib;
  struct abel_census kinds[MAX_KINDS];
};
static struct holdings before, after;

long free_kib(void) {
  int fd = MUST(open("/proc/sys/vm/drop_caches", O_WRONLY));
  MUST_MOVE(write(fd, "3", 1), 1);
  struct sysinfo system;
  MUST(sysinfo(&system));
  MUST(close(fd));
  return (long)(system.freeram * system.mem_unit / 1024);
}

static void measure(struct holdings* holdings) {
  memset(holdings, 0, sizeof *holdings);
  holdings->free_kib = free_kib();
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (syscall(ABEL_SYS_check, ABEL_CHECK_CENSUS, kind, &holdings->kinds[kind]) < 0) break;
  }
}

/* Several kinds may have one name. The first of them speaks for all. */
static long growth_of(int kind) {
  long growth = 0;
  for (int other = 0; other < MAX_KINDS; other++) {
    if (strcmp(after.kinds[other].type, after.kinds[kind].type) != 0) continue;
    if (other < kind) return 0;
    growth += after.kinds[other].live - before.kinds[other].live;
  }
  return kind == 0 && growth <= SLACK_PAGES ? 0 : growth;
}

static bool is_all_back(void) {
  measure(&after);
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (growth_of(kind) > 0) return false;
  }
  /* A census is exact, where free memory also depends on how objects fall into slabs. */
  return before.kinds[0].live > 0 || after.free_kib >= before.free_kib - SLACK_KIB;
}

/* A directory keeps the table that its first name needs. */
static void use_directories(const void* unused) {
  (void)unused;
  MUST(open("/dev/ptmx", O_RDWR | O_NOCTTY));
  if (mq_open("/leakcheck", O_RDONLY | O_CREAT, 0600, NULL) >= 0) MUST(mq_unlink("/leakcheck"));
  rmdir(mkdtemp((char[]){"/tmp/XXXXXX"}) ?: "");
  rmdir(mkdtemp((char[]){"/dev/shm/XXXXXX"}) ?: "");
}

/* Eventfds and their kin share one inode, which is made for the first lock and then lasts. */
static void use_anonymous_inode(const void* unused) {
  (void)unused;
  MUST(flock(MUST(eventfd(0, 0)), LOCK_SH));
}

/* An orphan can make init its tracer, and init then keeps its list of tracees. */
static void use_init_as_tracer(const void* unused) {
  (void)unused;
  int ends[2];
  MUST(pipe(ends));
  if (MUST(fork()) == 0) {
    const pid_t parent = getpid();
    if (MUST(fork()) == 0) {
      while (getppid() == parent) usleep(1000);
      ptrace(PTRACE_TRACEME);
    }
    _exit(EXIT_SUCCESS);
  }
  MUST(close(ends[1]));
  MUST(read(ends[0], &(char){0}, 1));
}

/* A pipe that a process keeps passing to its children gets a count of that process's own. */
static void pass_on_descriptors(void) {
  enum { FORKS = 8 };
  for (int done = 0; done < FORKS; done++) {
    pid_t child = MUST(fork());
    if (child == 0) _exit(EXIT_SUCCESS);
    MUST(waitpid(child, NULL, 0));
  }
}

/* Removing a deep directory takes memory, which would pass for a leak if this process kept it. */
static bool succeeds_apart(void (*body)(const void*), const void* argument) {
  MUST(fflush(stdout));
  pid_t child = MUST(fork());
  if (child == 0) exit(run_isolated(body, argument, 0) != 0);
  int status;
  MUST(waitpid(child, &status, 0));
  return status == 0;
}

bool succeeds_without_leak(void (*body)(const void*), const void* argument) {
  /* Whatever this process itself will need is in use before the count. */
  for (volatile char stack[1 << 16], *at = stack; at < stack + sizeof stack; at += 1024) *at = 0;
  run_isolated(use_directories, NULL, 0);
  run_isolated(use_anonymous_inode, NULL, 0);
  run_isolated(use_init_as_tracer, NULL, 0);
  pass_on_descriptors();
  is_all_back();
  measure(&before);

  bool succeeded = succeeds_apart(body, argument);
  bool back = is_all_back();
  /* Processes that were just killed take a moment to die. */
  for (int round = 0; !back && round < SETTLING_ROUNDS; round++) {
    usleep(ROUND_MICROSECONDS);
    back = is_all_back();
  }
  printf("free memory: %ld KiB before, %ld KiB after\n", before.free_kib, after.free_kib);
  for (int kind = 0; kind < MAX_KINDS; kind++) {
    if (growth_of(kind) > 0) printf("leaked: %ld of %s\n", growth_of(kind), after.kinds[kind].type);
  }
  if (!back && before.kinds[0].live == 0)
    printf("leaked: %ld KiB\n", before.free_kib - after.free_kib);
  return succeeded && back;
}
