#include "fuzz/outcomes.h"

#include <abel/check.h>
#include <errno.h>
#include <mqueue.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "fuzz/layout.h"

/* Calls begin at multiples of the period, so that a program keeps one pace on every kernel. It is
 * odd, so that no timer of a round length expires during a call. */
enum { PERIOD_NANOSECONDS = 23700000, BILLION = 1000000000 };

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

bool is_left_out(const struct call* call) {
  long fd = call->arguments[0];
  switch (call->number) {
    case SYS_preadv2:
    case SYS_pwritev2: return call->arguments[5] && (has_no_type(fd) || is_message_queue(fd));
    case SYS_fallocate:
    case SYS_ftruncate: return is_message_queue(fd) || is_pidfd(fd);
    case SYS_faccessat2:
    case SYS_fchmod:
    case SYS_fchown:
    case SYS_fchownat:
    case SYS_fremovexattr:
    case SYS_fsetxattr:
    case SYS_futimesat:
    case SYS_ioctl:
    case SYS_readahead:
    case SYS_sync_file_range:
    case SYS_utimensat: return is_pidfd(fd);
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
 * Abel gives the same error, and keeps it. */
static bool discards_on_fault(const struct call* call) {
  struct stat status;
  switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
      return fstat((int)call->arguments[0], &status) < 0 ||
             !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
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
