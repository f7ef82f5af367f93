#include "fuzz/contents.h"

#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/interpret.h"
#include "fuzz/layout.h"

/* Where a call that moves bytes has each of these arguments, counting from one. */
struct transfer {
  long number;
  int source, source_offset, target, target_offset, flags;
};

static const struct transfer transfers[] = {
    {SYS_read, .source = 1},
    {SYS_readv, .source = 1},
    {SYS_recvfrom, .source = 1, .flags = 4},
    {SYS_recvmsg, .source = 1, .flags = 3},
    {SYS_write, .target = 1},
    {SYS_writev, .target = 1},
    {SYS_sendto, .target = 1, .flags = 4},
    {SYS_sendmsg, .target = 1, .flags = 3},
    {SYS_pwrite64, .target = 1, .target_offset = 4},
    {SYS_pwritev, .target = 1, .target_offset = 4},
    {SYS_pwritev2, .target = 1, .target_offset = 4, .flags = 6},
    {SYS_tee, .target = 2},
    {SYS_sendfile, .source = 2, .source_offset = 3, .target = 1},
    {SYS_splice, .source = 1, .source_offset = 2, .target = 3, .target_offset = 4},
    {SYS_copy_file_range, .source = 1, .source_offset = 2, .target = 3, .target_offset = 4},
};

static const struct transfer* transfer_of(const struct call* call) {
  for (size_t index = 0; index < sizeof transfers / sizeof *transfers; index++) {
    if (transfers[index].number == call->number) return &transfers[index];
  }
  return NULL;
}

bool is_transfer(const struct call* call) { return transfer_of(call); }

static long argument(const struct call* call, int place) {
  return place ? call->arguments[place - 1] : 0;
}

/* Minus one if there is none, or it is not watched. */
static int descriptor(const struct call* call, int place) {
  unsigned fd = argument(call, place);
  return place && fd < WATCHED_DESCRIPTORS ? (int)fd : -1;
}

static void observe_descriptor(int fd, struct contents* contents) {
  struct stat status;
  if (fstat(fd, &status) < 0) return;
  struct pollfd request = {fd, POLLIN | POLLPRI | POLLRDHUP, 0};
  poll(&request, 1, 0);
  struct level* level = &contents->levels[fd];
  level->type = status.st_mode & S_IFMT;
  if (!level->type) {
    contents->readable_anonymous |= (uint64_t)(request.revents & POLLIN) << fd;
    return;
  }
  level->events = request.revents;
  level->size = status.st_size;
  level->offset = lseek(fd, 0, SEEK_CUR);

  int unread = 0, type = 0;
  struct mq_attr queue;
  if (S_ISREG(level->type)) {
    if (mq_getattr(fd, &queue) == 0) level->unread = queue.mq_curmsgs;
  } else if (ioctl(fd, FIONREAD, &unread) == 0) {
    level->unread = unread;
  }
  if (S_ISSOCK(level->type)) getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  level->is_stream = type == SOCK_STREAM || S_ISFIFO(level->type);
}

static void observe_system_v(uint64_t* digest) {
  for (key_t key = 1; key <= IPC_KEYS; key++) {
    struct msqid_ds queue = {0};
    msgctl(msgget(key, 0), IPC_STAT, &queue);
    mix(digest, queue.msg_qnum << 32 | queue.msg_cbytes);
    int set = semget(key, 0, 0);
    for (int index = 0; set >= 0 && index < 4; index++) mix(digest, semctl(set, index, GETVAL));
  }
}

static void observe_bytes(int fd, struct contents* contents) {
  contents->byte_count = pread(fd, contents->bytes, WATCHED_BYTES, 0);
  if (contents->byte_count >= 0) return;
  char path[32];
  snprintf(path, sizeof path, "self/fd/%d", fd);
  int reader = openat(PROC_FD, path, O_RDONLY);
  contents->byte_count = pread(reader, contents->bytes, WATCHED_BYTES, 0);
  if (contents->byte_count < 0) contents->byte_count = 0;
  close(reader);
}

void observe_contents(const struct call* call, struct contents* contents) {
  memset(contents, 0, offsetof(struct contents, bytes));
  for (int fd = 3; fd < WATCHED_DESCRIPTORS; fd++) observe_descriptor(fd, contents);
  observe_system_v(&contents->system_v);
  syscall(SYS_rt_sigpending, &contents->pending_signals, sizeof contents->pending_signals);
  siginfo_t child = {0};
  waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
  contents->has_zombie = child.si_pid != 0;

  const struct transfer* transfer = transfer_of(call);
  int target = transfer ? descriptor(call, transfer->target) : -1;
  if (target >= 0 && S_ISREG(contents->levels[target].type)) observe_bytes(target, contents);
}

/* From the first byte that differs to the last. A file reads as zero past its end. */
static long changed_span(const struct contents* before, const struct contents* after) {
  if (before->byte_count == after->byte_count &&
      memcmp(before->bytes, after->bytes, after->byte_count) == 0) {
    return 0;
  }
  long first = -1, end = -1;
  for (long index = 0; index < after->byte_count; index++) {
    if (after->bytes[index] == (index < before->byte_count ? before->bytes[index] : 0)) continue;
    if (first < 0) first = index;
    end = index + 1;
  }
  return end - first;
}

const char* changed_contents(const struct contents* before, const struct contents* after) {
  for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++) {
    const struct level *old = &before->levels[fd], *new = &after->levels[fd];
    if (old->type != new->type) continue; /* the check of descriptors sees to that */
    if (old->unread != new->unread) return "unread input";
    if (old->offset != new->offset) return "an offset";
    if (old->size != new->size) return "a file's size";
    if (old->events != new->events) return "what poll reports";
  }
  if (changed_span(before, after) > 0) return "a file's bytes";
  if (before->system_v != after->system_v) return "a System V object";
  if (before->pending_signals & ~after->pending_signals) return "pending signals";
  if (before->readable_anonymous & ~after->readable_anonymous) return "pending events";
  if (before->has_zombie && !after->has_zombie) return "its children";
  return NULL;
}

static const char* miscounted_source(const struct level* old, const struct level* new, long count) {
  if (old->is_stream && old->unread - new->unread != count) return "what it consumed";
  if (S_ISREG(old->type) && new->offset - old->offset != count) return "what it read";
  return NULL;
}

const char* miscounted_contents(const struct call* call, long count, const struct contents* before,
                                const struct contents* after) {
  const struct transfer* transfer = transfer_of(call);
  if (!transfer || argument(call, transfer->flags) & ~MSG_DONTWAIT) return NULL;
  int source = descriptor(call, transfer->source), target = descriptor(call, transfer->target);
  /* What goes to a socket may come straight back to the source, and files may share an offset. */
  bool may_loop = source >= 0 && target >= 0 && !S_ISFIFO(before->levels[source].type) &&
                  before->levels[source].type == before->levels[target].type;
  if (source >= 0 && !may_loop && !argument(call, transfer->source_offset)) {
    const char* wrong = miscounted_source(&before->levels[source], &after->levels[source], count);
    if (wrong) return wrong;
  }
  if (target < 0) return NULL;

  const struct level *old = &before->levels[target], *new = &after->levels[target];
  if (S_ISFIFO(old->type) && new->unread - old->unread != count) return "what it delivered";
  for (int fd = 0; old->is_stream && fd < WATCHED_DESCRIPTORS; fd++) {
    long gain = after->levels[fd].unread - before->levels[fd].unread;
    if (before->levels[fd].is_stream && gain > count) return "what it delivered";
  }
  /* A setting in /proc has no size, and reads back in a form of its own. */
  return new->size > 0 && changed_span(before, after) > count ? "what it wrote" : NULL;
}
