#include "bench/crowds.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "bench/steps.h"

enum { NAME_LENGTH = 6, THREAD_STACK_BYTES = 16 * 1024, SPARE_DESCRIPTORS = 64 };

static char** mappings;
static int* descriptors;
static pthread_t* threads;
static pid_t* processes;
static struct barrier threads_released;
static atomic_long threads_started;

static void* new_array(long count) {
  return map_memory(NULL, count * sizeof(long), PROT_READ | PROT_WRITE);
}

static void free_array(void* array, long count) { MUST(munmap(array, count * sizeof(long))); }

/* Cheaper than printf, which would cost as much as the calls that are measured. */
static const char* name_of(long number) {
  static char name[NAME_LENGTH + 1];
  for (int i = 0; i < NAME_LENGTH; i++, number /= 16) name[i] = (char)('a' + number % 16);
  return name;
}

void add_files(long count) {
  for (long i = 0; i < count; i++) MUST(close(create_file(name_of(i), 0)));
}

void list_files(long count) {
  alignas(struct dirent) char buffer[32 * 1024];
  long names = 0;
  int fd = MUST(open(".", O_RDONLY | O_DIRECTORY));
  for (int size; (size = MUST(getdents(fd, (struct dirent*)buffer, sizeof buffer))) > 0;) {
    for (int at = 0; at < size; at += ((struct dirent*)&buffer[at])->d_reclen) names++;
  }
  MUST(close(fd));
  if (names != count + 2) errx(EXIT_FAILURE, "listed %ld names, not %ld", names, count + 2);
}

void remove_files(long count) {
  for (long i = 0; i < count; i++) MUST(unlink(name_of(i)));
}

void add_directories(long count) {
  for (long i = 0; i < count; i++) MUST(mkdir(name_of(i), 0700));
}

void add_mappings(long count) {
  mappings = (char**)new_array(count);
  for (long i = 0; i < count; i++) {
    mappings[i] = map_memory(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | (i % 2 ? PROT_EXEC : 0));
    touch(mappings[i]);
  }
}

void remove_mappings(long count) {
  for (long i = 0; i < count; i++) MUST(munmap(mappings[i], PAGE_BYTES));
  free_array((void*)mappings, count);
}

void allow_descriptors(long count) {
  struct rlimit limit;
  MUST(getrlimit(RLIMIT_NOFILE, &limit));
  rlim_t needed = count + SPARE_DESCRIPTORS;
  if (limit.rlim_cur < needed) MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){needed, needed}));
}

void add_descriptors(long count) {
  allow_descriptors(count);
  descriptors = new_array(count);
  for (long i = 0; i < count; i++) descriptors[i] = MUST(open(".", O_RDONLY));
}

void remove_descriptors(long count) {
  for (long i = 0; i < count; i++) MUST(close(descriptors[i]));
  free_array(descriptors, count);
}

static void* await_release(void* parties) {
  threads_started++;
  barrier_wait(&threads_released, *(const int*)parties, BY_SLEEPING, NULL);
  return NULL;
}

void add_threads(long count) {
  static int parties;
  parties = (int)count + 1;
  pthread_attr_t attributes;
  MUST_BE_ZERO(pthread_attr_init(&attributes));
  MUST_BE_ZERO(pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES));
  threads = (pthread_t*)new_array(count);
  threads_started = 0;
  for (long i = 0; i < count; i++) {
    MUST_BE_ZERO(pthread_create(&threads[i], &attributes, await_release, &parties));
  }
  while (threads_started < count) MUST(sched_yield());
}

void remove_threads(long count) {
  barrier_wait(&threads_released, (int)count + 1, BY_SLEEPING, NULL);
  for (long i = 0; i < count; i++) MUST_BE_ZERO(pthread_join(threads[i], NULL));
  free_array((void*)threads, count);
}

void add_processes(long count) {
  int started[2];
  char byte = 0;
  MUST(pipe(started));
  processes = new_array(count);
  for (long i = 0; i < count; i++) {
    pid_t child = MUST(fork());
    if (child == 0) {
      MUST_MOVE(write(started[1], &byte, 1), 1);
      for (;;) pause();
    }
    processes[i] = child;
    MUST_MOVE(read(started[0], &byte, 1), 1);
  }
  MUST(close(started[0]));
  MUST(close(started[1]));
}

void remove_processes(long count) {
  for (long i = 0; i < count; i++) {
    MUST(kill(processes[i], SIGKILL));
    MUST(wait(NULL));
  }
  free_array(processes, count);
}
