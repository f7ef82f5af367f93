/* exhaust KIND: starts a process that, as an ordinary user, takes all that it can of one thing and
 * keeps trying. Prints its process group, and what first stopped it. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USER = 1000, PAGE = 4096, CHUNK = 1 << 20 };
static char bytes[CHUNK];

static char* map(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
              0);
}

static long fill(int fd) {
  while (write(fd, bytes, 16 * PAGE) > 0) continue;
  return errno == EAGAIN ? 0 : -1;
}

static void* sleep_for_ever(void* unused) {
  for (;;) pause();
  return unused;
}

/* Each takes a little more, or returns -1. Children of a fork bomb carry on with the caller. */
static long forks(void) { return fork(); }
static long threads(void) {
  errno = pthread_create(&(pthread_t){0}, NULL, sleep_for_ever, NULL);
  return errno ? -1 : 0;
}
static long memory(void) {
  char* more = map(CHUNK);
  return more == MAP_FAILED ? -1 : (long)memset(more, 1, CHUNK);
}
static long shared_memory(void) {
  char* more = mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return more == MAP_FAILED ? -1 : (long)memset(more, 1, CHUNK);
}
static long page_tables(void) {
  char* more = map(2 * CHUNK);
  return more == MAP_FAILED ? -1 : *(volatile char*)(more + PAGE) + mprotect(more, PAGE, PROT_NONE);
}
static long copies(void) {
  static int zeros;
  if (!zeros) zeros = open("/dev/zero", O_RDONLY);
  return read(zeros, map(CHUNK), CHUNK);
}
static long file_data(void) {
  static int fd;
  if (!fd) fd = open("data", O_WRONLY | O_CREAT, 0666);
  return write(fd, bytes, CHUNK);
}
static long file_names(void) {
  static long count;
  sprintf(bytes, "%ld", count++);
  return count % 2 ? mkdir(bytes, 0777) : mknod(bytes, S_IFREG | 0666, 0);
}
static long descriptors(void) { return eventfd(0, 0); }
static long pipes(void) {
  int ends[2];
  return pipe2(ends, O_NONBLOCK) ?: fill(ends[1]);
}
static long unread(int type) {
  int ends[2];
  return socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) ?: fill(ends[1]);
}
static long unread_streams(void) { return unread(SOCK_STREAM); }
static long unread_datagrams(void) { return unread(SOCK_DGRAM); }

static const struct {
  const char* name;
  long (*take)(void);
} kinds[] = {
    {"forks", forks},
    {"threads", threads},
    {"memory", memory},
    {"shared-memory", shared_memory},
    {"page-tables", page_tables},
    {"copies", copies},
    {"file-data", file_data},
    {"file-names", file_names},
    {"descriptors", descriptors},
    {"pipes", pipes},
    {"unread-streams", unread_streams},
    {"unread-datagrams", unread_datagrams},
};

static void take_all(long (*take)(void), atomic_int* error) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) < 0 || setuid(USER) < 0 || close(STDOUT_FILENO) < 0) abort();
  for (;;) {
    if (take() != -1) continue;
    *error = errno;
    usleep(500000);
  }
}

int main(int argc, char** argv) {
  atomic_int* error = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *error = 0;
  for (size_t index = 0; argc == 2 && index < sizeof kinds / sizeof *kinds; index++) {
    if (strcmp(argv[1], kinds[index].name) != 0) continue;
    pid_t offender = fork();
    if (offender == 0 && setsid() > 0) take_all(kinds[index].take, error);
    int status = 0;
    while (!*error && waitpid(offender, &status, WNOHANG) == 0) usleep(10000);
    printf("%d %s\n", offender, *error ? strerror(*error) : strsignal(WTERMSIG(status)));
    return EXIT_SUCCESS;
  }
  return EXIT_FAILURE;
}
