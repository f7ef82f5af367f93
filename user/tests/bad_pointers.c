/* A pointer to memory that the caller cannot use gives EFAULT. */
#include <abel.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/uio.h>

#include "lib/futex.h"
#include "tests/test.h"

#define REFUSES(name, ...) FAILS(syscall(SYS_##name, __VA_ARGS__), EFAULT)

static void try_as_input(char* bad) {
  int file = open_with("file", "text");
  REFUSES(open, bad, O_RDONLY);
  REFUSES(mkdir, bad, 0755);
  REFUSES(rename, "file", bad);
  REFUSES(symlink, bad, "link");
  REFUSES(write, file, bad, 1L);
  REFUSES(write, make_pipe(0).writer, bad, 1L);
  REFUSES(write, make_socket_pair(SOCK_STREAM).writer, bad, 1L);
  REFUSES(write, make_socket_pair(SOCK_DGRAM).writer, bad, 1L);
  REFUSES(writev, file, bad, 1L);
  REFUSES(writev, file, &((struct iovec){bad, 1}), 1L);
  REFUSES(sendmsg, make_socket_pair(SOCK_DGRAM).writer, bad, 0);
  REFUSES(bind, OK(socket(AF_UNIX, SOCK_STREAM, 0)), bad, 16);
  REFUSES(utimensat, AT_FDCWD, "file", bad, 0);
  REFUSES(fcntl, file, F_SETLK, bad);
  REFUSES(execve, bad, COMMAND("exit", "1"), NULL);
  REFUSES(execve, own_program, bad, NULL);
  REFUSES(execve, own_program, COMMAND("exit", "1", bad), NULL);
  REFUSES(execve, own_program, COMMAND("exit", "1"), bad);
  REFUSES(poll, bad, 1L, 0);
  REFUSES(select, 1, bad, NULL, NULL, NULL);
  REFUSES(nanosleep, bad, NULL);
  REFUSES(futex, bad, FUTEX_WAIT_PRIVATE, 1, NULL);
  REFUSES(rt_sigaction, SIGUSR1, bad, NULL, 8L);
  REFUSES(rt_sigprocmask, SIG_BLOCK, bad, NULL, 8L);
  REFUSES(sigaltstack, bad, NULL);
  REFUSES(setgroups, 1, bad);
  REFUSES(sched_setaffinity, 0, sizeof(cpu_set_t), bad);
  EXPECT_TEXT(listing("."), "file");
  EXPECT_TEXT(contents("file"), "text");
}

static void try_as_output(char* bad) {
  int file = open_with("file", "text");
  int directory = OK(open(".", O_RDONLY));
  struct ends pipe = make_pipe(0);
  PUT(pipe.writer, "kept");
  int next_fd = pipe.writer + 1;
  REFUSES(read, file, bad, 1L);
  REFUSES(read, pipe.reader, bad, 1L);
  REFUSES(stat, "file", bad);
  REFUSES(fstat, file, bad);
  REFUSES(statx, AT_FDCWD, "file", 0, STATX_BASIC_STATS, bad);
  REFUSES(getdents64, directory, bad, 100);
  REFUSES(getcwd, bad, 100L);
  REFUSES(readlink, "/proc/self", bad, 100);
  REFUSES(ioctl, pipe.reader, FIONREAD, bad);
  REFUSES(pipe, bad);
  REFUSES(socketpair, AF_UNIX, SOCK_STREAM, 0, bad);
  REFUSES(clock_gettime, CLOCK_REALTIME, bad);
  REFUSES(uname, bad);
  REFUSES(sysinfo, bad);
  REFUSES(getrandom, bad, 8L, 0);
  REFUSES(getrusage, RUSAGE_SELF, bad);
  REFUSES(prlimit64, 0, RLIMIT_NOFILE, NULL, bad);
  REFUSES(rt_sigpending, bad, 8L);
  REFUSES(sched_getaffinity, 0, sizeof(cpu_set_t), bad);
  CHILD(child) {}
  REFUSES(wait4, child, bad, 0, NULL);
  EXPECT_EQ(dup(file), next_fd);
  EXPECT_TEXT(take(file, 10), "text");
  EXPECT_TEXT(take(pipe.reader, 10), "kept");
}

static void try_both_ways(char* bad) {
  try_as_input(bad);
  try_as_output(bad);
}

TEST(unmapped) { try_both_ways((char*)PAGE); }
TEST(inaccessible) { try_both_ways(before_hole(0)); }
TEST(kernel) { try_both_ways(KERNEL_ADDRESS); }
TEST(non_canonical) { try_both_ways(NON_CANONICAL_ADDRESS); }
TEST(wraps_round) { try_both_ways((char*)-4); }
TEST(read_only) { try_as_output(OK(mmap(NULL, PAGE, PROT_READ, ANONYMOUS, -1, 0))); }

TEST(loses_no_event) {
  if (!abel_is_native()) return; /* Linux takes the event before it looks at the pointer */
  char* bad = before_hole(0);
  CHILD(child) {}
  REFUSES(wait4, child, bad, 0, NULL);
  REFUSES(wait4, child, NULL, 0, bad);
  REFUSES(waitid, P_PID, child, bad, WEXITED, NULL);
  EXPECT_EXIT(child, 0);

  block(SIGUSR1);
  OK(raise(SIGUSR1));
  REFUSES(rt_sigtimedwait, SIGNALS(SIGUSR1), bad, NULL, 8L);
  REFUSES(read, OK(signalfd(-1, SIGNALS(SIGUSR1), 0)), bad, sizeof(struct signalfd_siginfo));
  EXPECT_EQ(sigtimedwait(SIGNALS(SIGUSR1), NULL, DURATION(0)), SIGUSR1);
}

TEST(transfer_stops_at_a_hole) {
  int fd = open_with("file", "");
  EXPECT_EQ(write(fd, before_hole(PAGE), 2 * PAGE), PAGE);
  EXPECT_EQ(FSTAT(fd).st_size, PAGE);
  OK(ftruncate(fd, 2 * PAGE));
  EXPECT_EQ(pread(fd, before_hole(PAGE), 2 * PAGE, 0), PAGE);
  REFUSES(fstat, fd, before_hole(sizeof(struct stat) - 1));
}
