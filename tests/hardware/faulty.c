/* Linked into machineprobe with --wrap, this makes the machine look faulty in the way that the
 * variable FAULT names. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int __real_sched_setaffinity(pid_t, size_t, const cpu_set_t*);
int __real_clock_gettime(clockid_t, struct timespec*);
void* __real_mmap(void*, size_t, int, int, int, off_t);

static int is_fault(const char* name) {
  const char* fault = getenv("FAULT");
  return fault && strcmp(fault, name) == 0;
}

/* Every thread runs on the first CPU. */
int __wrap_sched_setaffinity(pid_t pid, size_t size, const cpu_set_t* cpus) {
  cpu_set_t first = {0};
  CPU_SET(0, &first);
  return __real_sched_setaffinity(pid, size, is_fault("cores") ? &first : cpus);
}

/* The second CPU is a minute ahead. */
int __wrap_clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = __real_clock_gettime(clock, time);
  if (is_fault("clocks") && sched_getcpu() == 1) time->tv_sec += 60;
  return result;
}

/* A mapping is not replaced, or its pages come from the second CPU's node. */
void* __wrap_mmap(void* address, size_t size, int rights, int flags, int file, off_t offset) {
  if (is_fault("shootdowns") && flags & MAP_FIXED) return address;
  if (is_fault("memory")) {
    cpu_set_t second = {0};
    CPU_SET(1, &second);
    __real_sched_setaffinity(0, sizeof second, &second);
  }
  return __real_mmap(address, size, rights, flags, file, offset);
}
/* NOLINTEND(bugprone-reserved-identifier) */
