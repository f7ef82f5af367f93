#include "fuzz/outcomes.h"

#include <abel/check.h>
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include <linux/magic.h>

#include "fuzz/layout.h"

/* Calls begin at multiples of the period, so that a program keeps one pace on every kernel. It is
 * odd, so that no timer of a round length expires during a call. */
enum { PERIOD_NANOSECONDS = 23700000, BILLION = 1000000000 };
/* With more, a kernel would be free to break that pace. */
enum { MOST_SLACK = PERIOD_NANOSECONDS / 4 };

static _Atomic uint64_t signals;
static long refusals;
static uint64_t arguments[FREE_SCRATCH / 8];

void note_signal(int signal) { signals |= 1ul << (signal - 1); }

void settle(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  long end = time.tv_sec * BILLION + time.tv_nsec + PERIOD_NANOSECONDS * 3 / 2;
  end -= end % PERIOD_NANOSECONDS;
  time = (struct timespec){end / BILLION, end % BILLION};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) continue;
}

static bool is_pidfd(long fd) {
  return syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0) == 0 || errno != EBADF;
}

static bool is_message_queue(long fd) { return mq_getattr((mqd_t)fd, &(struct mq_attr){0}) == 0; }

static bool has_no_type(long fd) {
  struct stat status;
  return fstat((int)fd, &status) == 0 && !(status.st_mode & S_IFMT);
}

/* Linux gives these the file calls of a regular file, with results that mean nothing. */
static bool only_seems_regular(long fd) { return is_pidfd(fd) || is_message_queue(fd); }

/* A stale variable may have come to name a file of /proc, a queue, or a source of random bytes. */
static bool has_free_contents(long fd) {
  struct stat status;
  struct statfs tree;
  if (fstat((int)fd, &status) < 0) return false;
  if (S_ISCHR(status.st_mode))
    return status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9);
  if (!S_ISREG(status.st_mode) || fstatfs((int)fd, &tree) < 0) return false;
  return tree.f_type == PROC_SUPER_MAGIC || tree.f_type == SYSFS_MAGIC || is_message_queue(fd);
}

static bool is_unfit_for_transfer(long fd) { return is_pidfd(fd) || has_free_contents(fd); }

static bool are_one_regular_file(long one, long other) {
  struct stat first, second;
  return fstat((int)one, &first) == 0 && fstat((int)other, &second) == 0 &&
         S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool shows(long fd, short event) {
  struct pollfd question = {.fd = (int)fd, .events = event};
  return poll(&question, 1, 0) > 0 && question.revents & event;
}

static bool has_no_buffers(long header) {
  return (unsigned long)header - (unsigned long)SCRATCH(0) < FREE_SCRATCH &&
         ((const struct msghdr*)header)->msg_iovlen == 0;
}

bool is_left_out(const struct call* call) {
  const long* arguments = call->arguments;
  long fd = arguments[0];
  switch (call->number) {
    case SYS_preadv2:
    case SYS_pwritev2:
      return (arguments[5] && (has_no_type(fd) || is_message_queue(fd))) || has_free_contents(fd);
    case SYS_read: return arguments[1] != (long)JUNK && has_free_contents(fd);
    case SYS_pread64:
    case SYS_preadv:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_readv: return has_free_contents(fd);
    case SYS_mmap: return has_free_contents(arguments[4]);
    case SYS_vmsplice: return fcntl((int)fd, F_GETFL) > 0 && fcntl((int)fd, F_GETFL) & O_DIRECT;
    case SYS_linkat: return arguments[4] & AT_EMPTY_PATH && (geteuid() != 0 || setfsuid(-1) != 0);
    case SYS_getsockopt:
      return arguments[1] == IPPROTO_TCP && arguments[2] == TCP_INFO && shows(fd, POLLHUP);
    case SYS_sendfile:
      return is_unfit_for_transfer(fd) || is_unfit_for_transfer(arguments[1]) ||
             are_one_regular_file(fd, arguments[1]);
    case SYS_copy_file_range:
    case SYS_splice: return is_unfit_for_transfer(fd) || is_unfit_for_transfer(arguments[2]);
    case SYS_fallocate:
    case SYS_fdatasync:
    case SYS_fsync:
    case SYS_ftruncate: return only_seems_regular(fd);
    case SYS_ioctl:
      return only_seems_regular(fd) || (arguments[1] == FIONREAD && has_free_contents(fd)) ||
             (arguments[1] == SIOCATMARK && shows(fd, POLLHUP));
    case SYS_faccessat2:
    case SYS_fchmod:
    case SYS_fchown:
    case SYS_fchownat:
    case SYS_fgetxattr:
    case SYS_fremovexattr:
    case SYS_fsetxattr:
    case SYS_fstat:
    case SYS_futimesat:
    case SYS_readahead:
    case SYS_sync_file_range:
    case SYS_utimensat: return is_pidfd(fd);
    case SYS_prctl:
      return arguments[0] == PR_SET_TIMERSLACK && (unsigned long)arguments[1] > MOST_SLACK;
    case SYS_recvmmsg:
    case SYS_recvmsg: return has_no_buffers(arguments[1]) && shows(fd, POLLPRI);
    default: return false;
  }
}

void begin_outcome(const struct call* call) {
  signals = 0;
  refusals = syscall(ABEL_SYS_refusals);
  memcpy(arguments, (void*)SCRATCH(0), call->scratch_size);
}

static void add_word(struct outcome* outcome, int place, uint64_t value) {
  mix(&outcome->digest, place);
  mix(&outcome->digest, value);
  if (outcome->word_count < MAX_WORDS)
    outcome->words[outcome->word_count++] = (struct word){place, value};
}

static void take_output(struct outcome* outcome) {
  uint64_t* words = (uint64_t*)OUT;
  for (int first = 0; first < BUFFER_SIZE / 8; first += 4) {
    if (!(words[first] | words[first + 1] | words[first + 2] | words[first + 3])) continue;
    for (int index = first; index < first + 4; index++) {
      if (words[index]) add_word(outcome, 8 * index, words[index]);
      words[index] = 0;
    }
  }
}

static void take_status(struct outcome* outcome) {
  struct stat* status = (struct stat*)STAT;
  const uint64_t fields[] = {status->st_nlink, status->st_mode, status->st_uid, status->st_gid,
                             S_ISREG(status->st_mode) ? status->st_size : 0};
  for (int index = 0; index < 5; index++) {
    if (fields[index]) add_word(outcome, 2 * BUFFER_SIZE + index, fields[index]);
  }
  *status = (struct stat){0};
}

/* Only the bytes that changed: their neighbours may hold a process ID. */
static void take_changed_arguments(const struct call* call, struct outcome* outcome) {
  for (int index = 0; index < call->scratch_size / 8; index++) {
    uint64_t change = ((uint64_t*)SCRATCH(0))[index] ^ arguments[index];
    if (change) add_word(outcome, BUFFER_SIZE + 8 * index, change);
  }
}

/* Linux takes a message, a client or an event first, and loses it if it then meets a bad pointer.
 * Abel gives the same error, and keeps it. A write leaves an empty buffer in Linux's pipe. */
static bool discards_on_fault(const struct call* call) {
  struct stat status;
  switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
      return fstat((int)call->arguments[0], &status) < 0 ||
             !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
      return fstat((int)call->arguments[0], &status) < 0 || !S_ISREG(status.st_mode);
    case SYS_accept:
    case SYS_accept4:
    case SYS_getsockopt:
    case SYS_mq_timedreceive:
    case SYS_msgrcv:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_rt_sigtimedwait:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_wait4:
    case SYS_waitid: return true;
    default: return false;
  }
}

void end_outcome(const struct call* call, long result, struct outcome* outcome) {
  outcome->result = call->result_is_free && result > 0 ? 0 : result;
  outcome->signals = signals;
  outcome->lacking = result < 0 && syscall(ABEL_SYS_refusals) != refusals;
  outcome->discarding = result == -EFAULT && discards_on_fault(call);
  outcome->digest = outcome->word_count = 0;
  take_status(outcome);
  take_changed_arguments(call, outcome);
  take_output(outcome);
}

void print_outcome(const struct outcome* outcome, bool with_output) {
  const long fields[] = {
      outcome->line,    outcome->result,     outcome->digest ? outcome->digest % 65521 + 1 : 0,
      outcome->index,   outcome->delay,      (long)outcome->signals,
      outcome->lacking, outcome->discarding,
  };
  int count = sizeof fields / sizeof *fields;
  while (count > 1 && fields[count - 1] == 0) count--;
  for (int index = 0; index < count; index++) printf("%c%ld", index ? ',' : ' ', fields[index]);
  for (int index = 0; with_output && index < outcome->word_count; index++) {
    printf(";%x=%lx", outcome->words[index].place, outcome->words[index].value);
  }
}
