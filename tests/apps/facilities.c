/* An ordinary glibc program, for mtrace.
 *
 * facilities spawn MIB...: for each size, a window of posix_spawn from a parent with that memory.
 * facilities: a window for each facility below, in which a process on each CPU uses an object of
 * its own. It prints their names. */
#define _GNU_SOURCE
#include <abel/marker.h>
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"

enum { OPERATIONS = 400, SPAWNS = 20 };

static const struct itimerspec in_an_hour = {.it_value = {3600, 0}};
static int file, memory_file, counter, poller, timer_file, signal_file, fifo, master, terminal;
static int sockets[2], semaphore, segment;
static mqd_t queue;
static timer_t timer;
static char byte[8192];

static void make_objects(void) {
  char name[32];
  snprintf(name, sizeof name, "/own-%d", getpid());
  file = MUST(open(name, O_CREAT | O_RDWR, 0600));
  MUST(write(file, byte, 1));
  queue = MUST(mq_open(name, O_CREAT | O_RDWR, 0600, NULL));
  MUST(mkfifo(name + 1, 0600));
  fifo = MUST(open(name + 1, O_RDWR));
  memory_file = MUST(memfd_create("own", 0));
  counter = MUST(eventfd(0, 0));
  poller = MUST(epoll_create1(0));
  MUST(epoll_ctl(poller, EPOLL_CTL_ADD, counter, &(struct epoll_event){.events = EPOLLIN}));
  timer_file = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
  MUST(timer_create(CLOCK_MONOTONIC, NULL, &timer));
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  MUST(sigprocmask(SIG_BLOCK, &signals, NULL));
  signal_file = MUST(signalfd(-1, &signals, 0));
  MUST(openpty(&master, &terminal, NULL, NULL, NULL));
  MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
  semaphore = MUST(semget(IPC_PRIVATE, 1, 0600));
  segment = MUST(shmget(IPC_PRIVATE, 1, 0600));
}

static void pass_byte(int to, int from) {
  MUST(write(to, "x", 1));
  MUST(read(from, byte, 1));
}

static void use_stat(void) { MUST(stat("/etc/passwd", &(struct stat){0})); }
static void use_statfs(void) { MUST(statfs("/", &(struct statfs){0})); }
static void use_fifo(void) { pass_byte(fifo, fifo); }
static void use_terminal(void) { pass_byte(terminal, master); }
static void use_timerfd(void) { MUST(timerfd_settime(timer_file, 0, &in_an_hour, NULL)); }
static void use_timer(void) { MUST(timer_settime(timer, 0, &in_an_hour, NULL)); }
static void use_getrusage(void) { MUST(getrusage(RUSAGE_SELF, &(struct rusage){0})); }
static void use_futex(void) { MUST(syscall(SYS_futex, &file, FUTEX_WAKE, 1)); }
static void use_shared_memory(void) { MUST(shmdt(shmat(segment, NULL, 0))); }
static void use_semaphore(void) {
  MUST(semop(semaphore, (struct sembuf[]){{0, 1, 0}, {0, -1, 0}}, 2));
}

static void use_epoll(void) {
  MUST(eventfd_write(counter, 1));
  MUST(epoll_wait(poller, &(struct epoll_event){0}, 1, -1));
  MUST(eventfd_read(counter, &(eventfd_t){0}));
}

static void use_signalfd(void) {
  MUST(kill(getpid(), SIGUSR1));
  MUST(read(signal_file, byte, sizeof(struct signalfd_siginfo)));
}

static void use_memfd(void) {
  MUST(fallocate(memory_file, 0, 0, 1));
  MUST(lseek(memory_file, 0, SEEK_SET));
  MUST(sendfile(memory_file, file, &(off_t){0}, 1));
}

static void use_locks(void) {
  MUST(flock(file, LOCK_EX));
  MUST(lockf(file, F_LOCK, 0));
  MUST(lockf(file, F_ULOCK, 0));
  MUST(flock(file, LOCK_UN));
}

static void use_rights(void) {
  struct {
    struct cmsghdr header;
    int fd;
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, file};
  struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
  MUST(sendmsg(sockets[0], &message, 0));
  MUST(recvmsg(sockets[1], &message, 0));
  MUST(close(control.fd));
}

static void use_queue(void) {
  MUST(mq_send(queue, "x", 1, 0));
  MUST(mq_receive(queue, byte, sizeof byte, NULL));
}

#define USE(name) {#name, use_##name}
static const struct {
  const char* name;
  void (*use)(void);
} facilities[] = {
    USE(stat),      USE(statfs), USE(fifo),          USE(terminal),  USE(timerfd), USE(timer),
    USE(getrusage), USE(futex),  USE(shared_memory), USE(semaphore), USE(epoll),   USE(signalfd),
    USE(memfd),     USE(locks),  USE(rights),        USE(queue),
};

static void meet(atomic_int* arrivals, int cpus) {
  const int goal = (atomic_fetch_add(arrivals, 1) / cpus + 1) * cpus;
  while (*arrivals < goal) abel_take_turn();
}

static void use_each_facility(int cpu, int cpus, atomic_int* arrivals) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  MUST(sched_setaffinity(0, sizeof only, &only));
  make_objects();
  for (size_t index = 0; index < sizeof facilities / sizeof *facilities; index++) {
    if (cpu == 0) puts(facilities[index].name);
    facilities[index].use();
    meet(arrivals, cpus);
    if (cpu == 0) ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
    meet(arrivals, cpus);
    for (int done = 0; done < OPERATIONS; done++) {
      facilities[index].use();
      ABEL_MARK(ABEL_MARK_OPERATION);
    }
    meet(arrivals, cpus);
    if (cpu == 0) ABEL_MARK(ABEL_MARK_WINDOW_END);
    meet(arrivals, cpus);
  }
}

static void* map(size_t size, int flags) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
  if (memory == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return memory;
}

static void spawn_with_memory(size_t size) {
  char* arguments[] = {"true", NULL};
  map(size, MAP_PRIVATE | MAP_POPULATE);
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  for (int done = 0; done < SPAWNS; done++) {
    pid_t child;
    MUST_BE_ZERO(posix_spawn(&child, "/bin/true", NULL, NULL, arguments, environ));
    MUST(waitpid(child, NULL, 0));
  }
  ABEL_MARK(ABEL_MARK_WINDOW_END);
}

int main(int argc, char** argv) {
  for (int index = 2; index < argc; index++)
    spawn_with_memory(strtoul(argv[index], NULL, 10) << 20);
  if (argc > 1) return 0;

  atomic_int* arrivals = map(sizeof *arrivals, MAP_SHARED);
  const int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
  int cpu = cpus - 1;
  while (cpu > 0 && MUST(fork())) cpu--;
  use_each_facility(cpu, cpus, arrivals);
}
