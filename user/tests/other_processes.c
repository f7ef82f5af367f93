/* What one process can learn of another, and do to it: memory, usage and priority. */
#include <sys/uio.h>

#include "tests/test.h"

TEST(memory_is_read_and_written) {
  char* memory = map_private(3 * PAGE);
  OK(munmap(memory + 2 * PAGE, PAGE));
  memset(memory, 'a', 2 * PAGE);
  CHILD(child) { sleep_for_ever(); }
  memset(memory, 'b', 2 * PAGE);

  static char copy[3 * PAGE];
  const struct iovec local = {copy, sizeof copy};
  const struct iovec whole = {memory, 3 * PAGE};
  const struct iovec straddling = {memory + PAGE - 1, 2};
  EXPECT_EQ(process_vm_writev(child, &(struct iovec){"xy", 2}, 1, &straddling, 1, 0), 2);
  EXPECT_EQ(process_vm_readv(child, &local, 1, &whole, 1, 0), 2 * PAGE);
  EXPECT_FILLED(copy, PAGE - 1, 'a');
  EXPECT_EQ(memcmp(copy + PAGE - 1, "xya", 3), 0);
  EXPECT_FILLED(memory, 2 * PAGE, 'b');
  FAILS(process_vm_readv(child, &local, 1, &(struct iovec){memory + 2 * PAGE, 1}, 1, 0), EFAULT);
  IN_CHILD {
    become(USER);
    FAILS(process_vm_readv(child, &local, 1, &whole, 1, 0), EPERM);
  }
  kill_and_reap(child);
  FAILS(process_vm_readv(child, &local, 1, &whole, 1, 0), ESRCH);
}

TEST(signal_through_its_directory) {
  CHILD(child) { sleep_for_ever(); }
  const int directory = OK(open(FORMAT("/proc/%d", child), O_RDONLY));
  FAILS(syscall(SYS_pidfd_send_signal, OK(open("/proc", O_RDONLY)), SIGTERM, NULL, 0), EBADF);
  OK(syscall(SYS_pidfd_send_signal, directory, SIGTERM, NULL, 0));
  EXPECT_KILLED(child, SIGTERM);
  FAILS(syscall(SYS_pidfd_send_signal, directory, SIGTERM, NULL, 0), ESRCH);
}

TEST(maps_name_the_mapped_files) {
  make_file("mapped-file", "text");
  map_file(OK(open("mapped-file", O_RDWR)), PAGE, MAP_SHARED);
  EXPECT(strstr(contents("/proc/self/maps"), "/mapped-file\n"));
  map_shared(PAGE);
  EXPECT(strstr(contents("/proc/self/maps"), " /dev/zero (deleted)\n"));
}

TEST(usage_has_the_peak_of_memory) {
  struct rusage usage;
  CHILD(child) { memset(map_private(8 * MIB), 1, 8 * MIB); }
  OK(wait4(child, NULL, 0, &usage));
  EXPECT_GE(usage.ru_maxrss, 7 * MIB / 1024);
}

TEST(nicer_process_gets_less_time) {
  clockid_t its_clock;
  pin_to_cpu(0);
  CHILD(nicer) {
    for (;;) continue;
  }
  OK(setpriority(PRIO_PROCESS, nicer, 15));
  RETURNS(clock_getcpuclockid(nicer, &its_clock), 0);
  const long before = now_on(its_clock);
  const long end = now_on(CLOCK_THREAD_CPUTIME_ID) + 400 * MILLISECOND;
  while (now_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
  EXPECT_LT(now_on(its_clock) - before, 200 * MILLISECOND);
  kill_and_reap(nicer);
}

TEST(io_priority_is_inherited) {
  enum { PROCESS = 1, REAL_TIME = 1 << 13, IDLE = 3 << 13 };
  become(USER);
  FAILS(syscall(SYS_ioprio_set, PROCESS, 0, REAL_TIME), EPERM);
  OK(syscall(SYS_ioprio_set, PROCESS, 0, IDLE));
  IN_CHILD { EXPECT_EQ(syscall(SYS_ioprio_get, PROCESS, 0), IDLE); }
}
