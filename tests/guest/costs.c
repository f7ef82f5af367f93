/* costs JOB COUNT: makes COUNT objects or waiters, and prints how many nanoseconds a few more
 * operations then take. */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TIMED = 40, SERVERS = 4, FIRST_PORT = 7000, MOST_FILES = 100000 };

#define MUST(call) must((long)(call), #call)
static long must(long result, const char* call) {
  if (result == -1) err(EXIT_FAILURE, "%s", call);
  return result;
}

static long now(void) {
  struct timespec time;
  MUST(clock_gettime(CLOCK_MONOTONIC, &time));
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int open_numbered(int number) {
  char path[32];
  MUST(snprintf(path, sizeof path, "/tmp/%d", number));
  return MUST(open(path, O_RDWR | O_CREAT, 0600));
}

static int file, ends[2], servers[SERVERS];

/* Jobs in which each step adds an object. */

static void lock_a_range(int step) {
  MUST(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 2L * step, .l_len = 1}));
}

static void lock_a_file(int step) {
  MUST(lockf(open_numbered(step + 1), F_LOCK, 0));
  MUST(close(open_numbered(0)));
}

static void use_a_semaphore(int step) {
  MUST(semop(MUST(semget(step + 1, 1, IPC_CREAT)), &(struct sembuf){0, 1, SEM_UNDO}, 1));
}

static void use_a_segment(int step) {
  int id = MUST(shmget(step + 1, 1, IPC_CREAT));
  MUST(shmat(id, NULL, 0));
  MUST(shmdt((void*)MUST(shmat(id, NULL, 0))));
  MUST(shmctl(id, IPC_STAT, &(struct shmid_ds){0}));
}

static void reserve_gibibytes(int step) {
  size_t size = (step % 2 ? 4UL : 20UL) << 30;
  MUST(mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static char* map_first_page(int fd) {
  MUST(ftruncate(fd, 1));
  return (char*)MUST(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}

static void truncate_beside_mappings(int step) {
  int other = open_numbered(step + 1);
  for (int count = 0; count < 8; count++) map_first_page(other);
  MUST(close(other));
  char* page = map_first_page(file);
  *page = 1;
  MUST(munmap(page, 1));
  MUST(ftruncate(file, 0));
}

static void connect_to_a_server(int step) {
  struct sockaddr_in address = {
      AF_INET, htons(FIRST_PORT + step % SERVERS), {htonl(INADDR_LOOPBACK)}, {0}};
  if (step < SERVERS) {
    servers[step] = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(bind(servers[step], (struct sockaddr*)&address, sizeof address));
    MUST(listen(servers[step], 1));
  }
  MUST(connect(MUST(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr*)&address, sizeof address));
  MUST(close(MUST(accept(servers[step % SERVERS], NULL, NULL))));
}

/* Jobs in which a crowd is made first, and each step is the same. */

/* A directory keeps some buckets for its next use, so even the smaller crowd is large. */
static void fill_and_empty_directory(int count) {
  enum { LEAST_NAMES = 3000 };
  MUST(chdir(mkdtemp((char[]){"/tmp/emptiedXXXXXX"})));
  for (int step = 0; step < 2 * (LEAST_NAMES + count); step++) {
    char name[16];
    MUST(snprintf(name, sizeof name, "%d", step % (LEAST_NAMES + count)));
    MUST(step < LEAST_NAMES + count ? mknod(name, 0600, 0) : unlink(name));
  }
}

static void list_directory(int step) {
  (void)step;
  DIR* directory = opendir(".");
  while (readdir(directory)) continue;
  MUST(closedir(directory));
}

static void fork_and_wait(int step) {
  (void)step;
  if (!MUST(fork())) _exit(EXIT_SUCCESS);
  MUST(wait(NULL));
}

static void open_and_close_descriptors(int count) {
  for (int step = 0; step < count; step++) MUST(dup(file));
  for (int step = 1; step <= count; step++) MUST(close(file + step));
  fork_and_wait(0);
}

static int epoll;

static void watch_ready_counters(int count) {
  epoll = MUST(epoll_create1(0));
  for (int step = 0; step < count; step++)
    MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(1, 0), &(struct epoll_event){.events = EPOLLIN}));
}

static void collect_events(int step) {
  (void)step;
  enum { EVENTS = 8 };
  MUST(epoll_wait(epoll, (struct epoll_event[EVENTS]){0}, EVENTS, 0));
}

static void* sleep_for_ever(void* unused) {
  while (pause()) continue;
  return unused;
}

static void read_process_clock(int step) {
  (void)step;
  pthread_t thread;
  if (pthread_create(&thread, NULL, sleep_for_ever, NULL)) errx(EXIT_FAILURE, "pthread_create");
  for (int count = 0; count < 20; count++)
    MUST(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &(struct timespec){0}));
}

/* Jobs in which processes wait, and each step lets one through. */

static void take_flock(void) { MUST(flock(open_numbered(0), LOCK_EX)); }
static void take_range(void) { MUST(lockf(file, F_LOCK, 0)); }
static void take_byte(void) { MUST(read(ends[0], &(char){0}, 1)); }

static void serve_a_waiter(int step) {
  if (step == 0) MUST(flock(file, LOCK_UN)), MUST(lockf(file, F_ULOCK, 0));
  MUST(write(ends[1], "x", 1));
  MUST(wait(NULL));
}

/* Jobs beside processes that only wait. */

static void use_a_group(int step) {
  (void)step;
  const pid_t child = MUST(fork());
  if (child == 0) _exit(setsid() == -1 || kill(0, 0) == -1);
  MUST(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT));
  MUST(kill(-child, SIGUSR1));
  MUST(wait(NULL));
}

static void count_tasks(int step) {
  (void)step;
  MUST(sysinfo(&(struct sysinfo){0}));
}

static void list_a_few_processes(int step) {
  static DIR* directory;
  if (step == 0 && !(directory = opendir("/proc"))) err(EXIT_FAILURE, "/proc");
  for (int count = 0; count < 30; count++) {
    if (!readdir(directory)) rewinddir(directory);
  }
}

static void start_waiters(void (*take)(void), int count) {
  MUST(flock(file, LOCK_EX));
  take_range();
  for (int started = 0; started < count; started++) {
    if (MUST(fork())) continue;
    take();
    usleep(10);
    _exit(EXIT_SUCCESS);
  }
  sleep(1);
}

static const struct job {
  const char* name;
  void (*step)(int step);
  void (*take)(void);
  void (*make_crowd)(int count);
} jobs[] = {
    {"ranges", .step = lock_a_range},
    {"locked-files", .step = lock_a_file},
    {"semaphores", .step = use_a_semaphore},
    {"segments", .step = use_a_segment},
    {"reservations", .step = reserve_gibibytes},
    {"truncations", .step = truncate_beside_mappings},
    {"connections", .step = connect_to_a_server},
    {"flock-waiters", .step = serve_a_waiter, .take = take_flock},
    {"range-waiters", .step = serve_a_waiter, .take = take_range},
    {"pipe-readers", .step = serve_a_waiter, .take = take_byte},
    {"emptied-directory", .step = list_directory, .make_crowd = fill_and_empty_directory},
    {"closed-descriptors", .step = fork_and_wait, .make_crowd = open_and_close_descriptors},
    {"ready-items", .step = collect_events, .make_crowd = watch_ready_counters},
    {"process-clock", read_process_clock, NULL, NULL},
    {"groups", use_a_group, take_byte, NULL},
    {"sysinfo", count_tasks, take_byte, NULL},
    {"proc-listing", list_a_few_processes, take_byte, NULL},
    {0},
};

static void remove_system_v_objects(int count) {
  for (int key = 1; key <= count; key++) {
    semctl(semget(key, 0, 0), 0, IPC_RMID);
    shmctl(shmget(key, 0, 0), IPC_RMID, NULL);
  }
}

int main(int argc, char** argv) {
  const struct job* job = jobs;
  while (argc == 3 && job->name && strcmp(job->name, argv[1]) != 0) job++;
  if (argc != 3 || !job->name) errx(EXIT_FAILURE, "usage: costs JOB COUNT");
  const int count = (int)strtol(argv[2], NULL, 10);
  MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_FILES, MOST_FILES}));
  MUST(setpgid(0, 0));
  MUST(pipe(ends));
  file = open_numbered(0);

  int step = 0;
  if (job->take) start_waiters(job->take, count);
  if (job->make_crowd) job->make_crowd(count);
  while (!job->take && !job->make_crowd && step < count) job->step(step++);
  const long start = now();
  for (int done = 0; done < TIMED; done++) job->step(step++);
  MUST(printf("%ld\n", now() - start));

  remove_system_v_objects(step);
  MUST(signal(SIGTERM, SIG_IGN));
  MUST(kill(0, SIGTERM));
  while (wait(NULL) > 0) continue;
  return EXIT_SUCCESS;
}
