#include "tests/test.h"

TEST(only_root_raises_a_hard_limit) {
  struct rlimit limit;
  FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 10}), EINVAL);
  FAILS(getrlimit(99, &limit), EINVAL);
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 20}));
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 30}));
  IN_CHILD {
    become(USER);
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    EXPECT_EQ(limit.rlim_max, 30);
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){10, 31}), EPERM);
    FAILS(prlimit(getppid(), RLIMIT_NOFILE, &limit, NULL), EPERM);
  }
}

TEST(descriptors) {
  set_limit(RLIMIT_NOFILE, 5);
  EXPECT_EQ(dup(STDIN_FILENO), 3);
  FAILS(pipe((int[2]){0}), EMFILE);
  EXPECT_EQ(dup(STDIN_FILENO), 4);
  FAILS(open("file", O_WRONLY | O_CREAT, 0666), EMFILE);
  EXPECT(!exists("file"));
  FAILS(dup2(STDIN_FILENO, 5), EBADF);
  FAILS(fcntl(STDIN_FILENO, F_DUPFD, 5), EINVAL);
}

TEST(many_descriptors) {
  enum { MANY = 20000 };
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MANY, MANY}));
  for (int fd = 3; fd < MANY; fd++) EXPECT_EQ(dup(STDIN_FILENO), fd);
  OK(close(MANY / 2));
  IN_CHILD { EXPECT_EQ(dup(MANY - 1), MANY / 2); }
}

TEST(file_size) {
  int fd = open_with("file", "");
  set_limit(RLIMIT_FSIZE, 3);
  EXPECT_EQ(write(fd, "abcdef", 6), 3);
  DIES_OF(SIGXFSZ) { PUT(fd, "d"); }
  count_signal(SIGXFSZ, 0);
  FAILS(write(fd, "d", 1), EFBIG);
  FAILS(ftruncate(fd, 4), EFBIG);
  EXPECT_EQ(deliveries[SIGXFSZ], 2);
}

TEST(address_space) {
  set_limit(RLIMIT_AS, 256 * MIB);
  char* first = map_private(160 * MIB);
  FAILS(mmap(NULL, 160 * MIB, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(mremap(first, 160 * MIB, 320 * MIB, MREMAP_MAYMOVE), ENOMEM);
  OK(munmap(first, 160 * MIB));
  map_private(160 * MIB);
}

TEST(processes) {
  const uid_t lone_user = 20000;
  become(lone_user);
  set_limit(RLIMIT_NPROC, 2);
  CHILD(child) { sleep_for_ever(); }
  FAILS(fork(), EAGAIN);
  kill_and_reap(child);
  IN_CHILD {}
}

TEST(queued_signals) {
  become(USER);
  set_limit(RLIMIT_SIGPENDING, 10);
  block(SIGRTMIN);
  for (int count = 0; count < 10; count++) OK(sigqueue(getpid(), SIGRTMIN, (union sigval){0}));
  FAILS(sigqueue(getpid(), SIGRTMIN, (union sigval){0}), EAGAIN);
}

TEST(cpu_time) {
  DIES_OF(SIGXCPU) {
    set_limit(RLIMIT_CPU, 1);
    for (;;) continue;
  }
}

TEST(priority) {
  become(USER);
  OK(setpriority(PRIO_PROCESS, 0, 5));
  IN_CHILD { EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 5); }
  FAILS(setpriority(PRIO_PROCESS, 0, 4), EACCES);
}
