/* Calls whose buffers lie in mapped pages that are not loaded yet. None may fail with EFAULT, lose
 * an event, act twice or come back short. Linux has no slowfs, and uses tmpfs. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "tests/test.h"

/* Mounts the file system on "slow". Returns whether it is slowfs. */
static bool mount_slowly(void) {
  MAY_FAIL(mkdir("slow", 0755), EEXIST);
  if (MAY_FAIL(mount("none", "slow", "slowfs", 0, NULL), ENODEV)) return true;
  OK(mount("none", "slow", "tmpfs", 0, NULL));
  return false;
}

/* The mount is detached at once, so that it goes with the test. */
static int new_file(void) {
  static int directory = -1, count;
  if (directory < 0) {
    mount_slowly();
    directory = OK(open("slow", O_RDONLY | O_DIRECTORY));
    OK(umount2("slow", MNT_DETACH));
  }
  return OK(openat(directory, FORMAT("%d", count++), O_RDWR | O_CREAT | O_EXCL, 0755));
}

/* A copy of the bytes, or zeros if they are null, in pages that nothing has touched. */
static void* unloaded(const void* bytes, size_t size) {
  int fd = new_file();
  OK(ftruncate(fd, size));
  if (bytes) EXPECT_EQ(write(fd, bytes, size), size);
  char* mapping = map_file(fd, size, MAP_SHARED);
  OK(close(fd));
  return mapping;
}

#define IN(type, ...) ((type*)unloaded(&(type){__VA_ARGS__}, sizeof(type)))
#define OUT(type) ((type*)unloaded(NULL, sizeof(type)))
#define TEXT(literal) ((char*)unloaded(literal, sizeof(literal)))

static char* pattern(size_t size) {
  char* bytes = map_private(size);
  for (size_t at = 0; at < size; at++) bytes[at] = (char)(at % 251);
  return bytes;
}

TEST(wait_loses_no_child) {
  CHILD(first) { _exit(7); }
  int* status = OUT(int);
  EXPECT_EQ(OK(wait4(first, status, 0, OUT(struct rusage))), first);
  EXPECT_EQ(*status, 7 << 8);

  CHILD(second) { _exit(8); }
  siginfo_t* info = OUT(siginfo_t);
  OK(waitid(P_ALL, 0, info, WEXITED));
  EXPECT_EQ(info->si_pid, second);
  EXPECT_EQ(info->si_status, 8);
}

TEST(old_values_are_the_old_ones) {
  uint64_t* mask = OUT(uint64_t);
  OK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, IN(uint64_t, 1 << (SIGUSR1 - 1)), mask, 8));
  EXPECT_EQ(*mask, 0);
  EXPECT(is_blocked(SIGUSR1));

  struct action {
    void (*handler)(int);
    long rest[3];
  }* action = IN(struct action, .handler = SIG_ERR);
  OK(syscall(SYS_rt_sigaction, SIGUSR2, IN(struct action, .handler = SIG_IGN), action, 8));
  EXPECT(action->handler == SIG_DFL);

  struct itimerval* timer = IN(struct itimerval, .it_value = {5});
  OK(setitimer(ITIMER_REAL, IN(struct itimerval, .it_value = {1000}), timer));
  EXPECT_EQ(timer->it_value.tv_sec, 0);

  set_limit(RLIMIT_NOFILE, 100);
  struct rlimit* limit = OUT(struct rlimit);
  OK(prlimit(0, RLIMIT_NOFILE, IN(struct rlimit, 50, 50), limit));
  EXPECT_EQ(limit->rlim_cur, 100);
}

TEST(objects_are_made_once) {
  int* ends = unloaded(NULL, 2 * sizeof(int));
  int next = OK(dup(0));
  OK(close(next));
  OK(pipe(ends));
  EXPECT_EQ(ends[0], next);

  int* timer = IN(int, -1);
  OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, NULL, timer));
  EXPECT_EQ(*timer, 0);
  OK(mkdir(TEXT("made"), 0755));
  OK(rename(TEXT("made"), TEXT("moved")));
  EXPECT(exists("moved"));
}

TEST(no_signal_is_lost) {
  block(SIGUSR1);
  OK(raise(SIGUSR1));
  siginfo_t* info = OUT(siginfo_t);
  sigset_t* set = unloaded(SIGNALS(SIGUSR1), sizeof *set);
  EXPECT_EQ(OK(sigtimedwait(set, info, IN(struct timespec, 0))), SIGUSR1);
  EXPECT_EQ(info->si_pid, getpid());

  OK(raise(SIGUSR1));
  struct signalfd_siginfo* record = OUT(struct signalfd_siginfo);
  EXPECT_EQ(read(OK(signalfd(-1, set, SFD_NONBLOCK)), record, sizeof *record), sizeof *record);
  EXPECT_EQ(record->ssi_signo, SIGUSR1);
}

TEST(interrupted_sleep_tells_the_rest) {
  struct timespec *duration = IN(struct timespec, 1000, 0), *rest = OUT(struct timespec);
  keep_interrupting(0);
  FAILS(nanosleep(duration, rest), EINTR);
  EXPECT_GT(rest->tv_sec, 900);
}

TEST(ppoll_restores_the_mask) {
  block(SIGUSR1);
  struct pollfd* watch = IN(struct pollfd, make_pipe(0).writer, POLLOUT, 0);
  EXPECT_EQ(OK(ppoll(watch, 1, NULL, SIGNALS(SIGUSR2))), 1);
  EXPECT_EQ(watch->revents, POLLOUT);
  EXPECT(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

TEST(handler_runs_on_an_unloaded_stack) {
  enum { SIZE = 16 * PAGE };
  OK(sigaltstack(&(stack_t){.ss_sp = unloaded(NULL, SIZE), .ss_size = SIZE}, NULL));
  count_signal(SIGUSR1, SA_ONSTACK);
  OK(raise(SIGUSR1));
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT_EQ(last_delivery.si_pid, getpid());
}

TEST(clone_stores_the_ids) {
  int *parents = OUT(int), *childs = OUT(int);
  pid_t child = OK(syscall(SYS_clone, CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | SIGCHLD, NULL,
                           parents, childs, 0));
  if (is_child(child)) _exit(*parents == getpid() && *childs == getpid() ? 0 : 1);
  EXPECT_EXIT(child, 0);
}

static void* clear_at_exit(void* word) {
  syscall(SYS_set_tid_address, word);
  return (void*)syscall(SYS_exit, 0);
}

TEST(exit_clears_its_word) {
  int fd = new_file();
  EXPECT_EQ(write(fd, &(int){1}, sizeof(int)), sizeof(int));
  start_thread(clear_at_exit, map_file(fd, PAGE, MAP_SHARED));
  for (int word = 1; word != 0; sleep_for(5 * MILLISECOND)) OK(pread(fd, &word, sizeof word, 0));
}

TEST(futexes) {
  FAILS(syscall(SYS_futex, IN(int, 1), FUTEX_WAIT, 2, NULL), EAGAIN);
  FAILS(syscall(SYS_futex, IN(int, 1), FUTEX_WAIT, 1, IN(struct timespec, 0, 1000)), ETIMEDOUT);
  int *counter = IN(int, 40), *lock = OUT(int);
  OK(syscall(SYS_futex, OUT(int), FUTEX_WAKE_OP, 1, 1, counter, FUTEX_OP(FUTEX_OP_ADD, 2, 0, 0)));
  EXPECT_EQ(*counter, 42);
  OK(syscall(SYS_futex, lock, FUTEX_LOCK_PI, 0, NULL));
  EXPECT_EQ(*lock, getpid());
}

TEST(robust_list_is_walked) {
  struct lock {
    struct robust_list link;
    int word;
  };
  int fd = new_file();
  OK(ftruncate(fd, PAGE));
  IN_CHILD {
    static struct robust_list_head head = {.futex_offset = offsetof(struct lock, word)};
    EXPECT_EQ(write(fd, &(struct lock){{&head.list}, getpid()}, sizeof(struct lock)),
              sizeof(struct lock));
    head.list.next = (struct robust_list*)map_file(fd, PAGE, MAP_SHARED);
    OK(syscall(SYS_set_robust_list, &head, sizeof head));
  }
  struct lock left;
  OK(pread(fd, &left, sizeof left, 0));
  EXPECT_EQ(left.word, FUTEX_OWNER_DIED);
}

TEST(restartable_sequences) {
  pin_to_cpu(0);
  int* area = unloaded((int[8]){-1, -1}, 32);
  OK(syscall(SYS_rseq, area, 32, 0, 0));
  EXPECT_EQ(area[1], sched_getcpu());
}

PROGRAM(expect_word) { EXPECT_TEXT(arguments[0], "word"); }

static char** unloaded_command(void) {
  char* words[] = {own_program, TEXT(PROGRAM_OPTION), TEXT("expect_word"), TEXT("word"), NULL};
  return unloaded(words, sizeof words);
}

TEST(exec_and_spawn) {
  IN_CHILD { OK(execv(unloaded(own_program, strlen(own_program) + 1), unloaded_command())); }

  posix_spawn_file_actions_t actions;
  RETURNS(posix_spawn_file_actions_init(&actions), 0);
  RETURNS(posix_spawn_file_actions_addopen(&actions, 9, "once", O_CREAT | O_EXCL, 0600), 0);
  pid_t child;
  char* path = unloaded(own_program, strlen(own_program) + 1);
  RETURNS(posix_spawn(&child, path, &actions, NULL, unloaded_command(), NULL), 0);
  EXPECT_EXIT(child, 0);
}

/* Each size takes another way through the kernel's copying routine, and some cross a page. */
TEST(copies_of_every_shape) {
  static const int sizes[] = {1, 2, 3, 4, 7, 8, 9, 16, 31, 33, 100, 4099};
  static const int before_boundary[] = {PAGE, 1, 5, 8, 29};
  const char* bytes = pattern(3 * PAGE);
  struct ends pipe = make_pipe(0);
  int zeros = OK(open("/dev/zero", O_RDONLY));
  for (int s = 0; s < COUNT_OF(sizes); s++) {
    for (int b = 0; b < COUNT_OF(before_boundary); b++) {
      int size = sizes[s], start = PAGE - before_boundary[b];
      char *copied = unloaded(bytes, 3 * PAGE), *zeroed = unloaded(bytes, 3 * PAGE);
      if (s % 2) poke(copied, 0), poke(zeroed, 0); /* so that only the later pages are missing */
      EXPECT_EQ(write(pipe.writer, bytes + 7, size), size);
      EXPECT_EQ(read(pipe.reader, copied + start, size), size);
      EXPECT_EQ(read(zeros, zeroed + start, size), size);
      EXPECT(memcmp(copied + start, bytes + 7, size) == 0);
      EXPECT_FILLED(zeroed + start, size, 0);
      for (char** each = (char*[]){copied, zeroed, NULL}; *each; each++) {
        EXPECT(memcmp(*each, bytes, start) == 0);
        EXPECT(memcmp(*each + start + size, bytes + start + size, 16) == 0);
      }
    }
  }
}

/* It is larger than all that the kernel will keep for later. */
TEST(file_transfers_are_whole) {
  enum { SIZE = 9 * MIB };
  pin_to_cpu(0); /* or each of thousands of loads wakes another CPU */
  const char* bytes = pattern(SIZE);
  int fd = open_with("file", "");
  EXPECT_EQ(write(fd, unloaded(bytes, 40 * PAGE), 40 * PAGE), 40 * PAGE);
  EXPECT_EQ(write(fd, bytes + 40 * PAGE, SIZE - 40 * PAGE), SIZE - 40 * PAGE);
  char* copy = unloaded(NULL, SIZE);
  EXPECT_EQ(pread(fd, copy, SIZE, 0), SIZE);
  EXPECT(memcmp(copy, bytes, SIZE) == 0);
  EXPECT_EQ(getrandom(unloaded(NULL, 256), 256, 0), 256);
}

TEST(stream_transfers_are_whole) {
  enum { SIZE = 10 * PAGE };
  const char* bytes = pattern(SIZE);
  struct ends streams[] = {make_pipe(0), make_socket_pair(SOCK_STREAM)};
  for (struct ends* ends = streams; ends < streams + COUNT_OF(streams); ends++) {
    struct iovec halves[] = {{unloaded(bytes, 100), 100},
                             {unloaded(bytes + 100, SIZE - 100), SIZE - 100}};
    EXPECT_EQ(writev(ends->writer, unloaded(halves, sizeof halves), 2), SIZE);
    char* copy = unloaded(NULL, SIZE);
    EXPECT_EQ(read(ends->reader, copy, SIZE), SIZE);
    EXPECT(memcmp(copy, bytes, SIZE) == 0);
    EXPECT(!(ready_events(ends->reader) & POLLIN));
  }
  EXPECT_EQ(send(streams[1].writer, unloaded(bytes, SIZE), SIZE, 0), SIZE);
}

TEST(messages_arrive_once) {
  struct ends pair = make_socket_pair(SOCK_DGRAM);
  EXPECT_EQ(send(pair.writer, TEXT("first"), 6, 0), 6);
  char* text = unloaded(NULL, 16);
  EXPECT_EQ(recvfrom(pair.reader, text, 16, 0, OUT(struct sockaddr), IN(socklen_t, 16)), 6);
  EXPECT_TEXT(text, "first");
  FAILS(recv(pair.reader, text, 16, MSG_DONTWAIT), EAGAIN);

  struct message {
    long type;
    char text[8];
  }* message = OUT(struct message);
  int queue = OK(msgget(IPC_PRIVATE, 0600));
  OK(msgsnd(queue, IN(struct message, 1, "second"), 8, 0));
  EXPECT_EQ(msgrcv(queue, message, 8, 0, IPC_NOWAIT), 8);
  EXPECT_TEXT(message->text, "second");
  FAILS(msgrcv(queue, message, 8, 0, IPC_NOWAIT), ENOMSG);
  OK(msgctl(queue, IPC_RMID, NULL));
}

TEST(no_connection_is_lost) {
  int listener = bound_socket(SOCK_STREAM | SOCK_NONBLOCK, "door");
  OK(listen(listener, 1));
  OK(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), ADDRESS("door")));
  struct sockaddr* peer = OUT(struct sockaddr);
  OK(accept(listener, peer, IN(socklen_t, sizeof *peer)));
  EXPECT_EQ(peer->sa_family, AF_UNIX);
}

TEST(no_edge_is_lost) {
  int poller = OK(epoll_create1(0)), counter = OK(eventfd(0, EFD_NONBLOCK));
  OK(epoll_ctl(poller, EPOLL_CTL_ADD, counter,
               IN(struct epoll_event, EPOLLIN | EPOLLET, {.fd = 5})));
  EXPECT_EQ(write(counter, IN(uint64_t, 3), 8), 8);
  struct epoll_event* event = OUT(struct epoll_event);
  EXPECT_EQ(epoll_wait(poller, event, 1, 0), 1);
  EXPECT_EQ(event->data.fd, 5);
  uint64_t* count = OUT(uint64_t);
  EXPECT_EQ(read(counter, count, 8), 8);
  EXPECT_EQ(*count, 3);
}

TEST(other_processes_memory) {
  enum { SIZE = 5 * PAGE };
  const char* bytes = pattern(SIZE);
  struct iovec from = {unloaded(bytes, SIZE), SIZE}, to = {unloaded(NULL, SIZE), SIZE};
  EXPECT_EQ(process_vm_readv(getpid(), &to, 1, &from, 1, 0), SIZE);
  EXPECT(memcmp(to.iov_base, bytes, SIZE) == 0);
  from.iov_base = unloaded(bytes, SIZE), to.iov_base = unloaded(NULL, SIZE);
  EXPECT_EQ(process_vm_writev(getpid(), &from, 1, &to, 1, 0), SIZE);
  EXPECT(memcmp(to.iov_base, bytes, SIZE) == 0);
}

static long faults_in_reading(const char* bytes, size_t size) {
  struct rusage before = {0}, after = {0};
  OK(getrusage(RUSAGE_SELF, &before));
  for (size_t at = 0; at < size; at += PAGE) peek(bytes + at);
  OK(getrusage(RUSAGE_SELF, &after));
  return after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt;
}

TEST(populating_loads_every_page) {
  enum { SIZE = 20 * PAGE };
  char* locked = unloaded(pattern(SIZE), SIZE);
  OK(mlock(locked, SIZE));
  EXPECT_EQ(faults_in_reading(locked, SIZE), 0);
  int fd = new_file();
  EXPECT_EQ(write(fd, locked, SIZE), SIZE);
  EXPECT_EQ(
      faults_in_reading(OK(mmap(NULL, SIZE, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0)), SIZE),
      0);
}

TEST(bad_address_after_an_unloaded_page) {
  char* pages = unloaded(NULL, 2 * PAGE);
  OK(munmap(pages + PAGE, PAGE));
  FAILS(syscall(SYS_getrlimit, RLIMIT_NOFILE, pages + PAGE - 8), EFAULT);
}

/* On Linux, a page past the end of its file is the nearest thing to one that cannot be loaded. */
TEST(load_that_fails) {
  bool can_fail = mount_slowly();
  int fd = open_with("slow/file", "/");
  OK(ftruncate(fd, 8 * PAGE));
  char* page = map_file(fd, PAGE, MAP_SHARED);
  OK(can_fail ? mount(NULL, "slow", NULL, MS_REMOUNT, "fail=1") : ftruncate(fd, 0));
  OK(umount2("slow", MNT_DETACH));
  DIES_OF(SIGBUS) { peek(page); }
  FAILS(chdir(page), EFAULT);
  FAILS(syscall(SYS_getrlimit, RLIMIT_NOFILE, page), EFAULT);
  DIES_OF(SIGSEGV) {
    char* stack = map_file(fd, 8 * PAGE, MAP_SHARED);
    OK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 8 * PAGE}, NULL));
    count_signal(SIGUSR1, SA_ONSTACK);
    OK(raise(SIGUSR1));
  }
}
