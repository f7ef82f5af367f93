/* Calls on so much memory, or so many objects, that a kernel must do them in steps. */
#include "tests/runner/proc.h"
#include "tests/test.h"

enum { PAGES = 6000, SIZE = PAGES * PAGE };

static long* word(char* base, int page) { return (long*)(base + page * PAGE); }

static char* numbered(char* base) {
  for (int page = 0; page < PAGES; page++) *word(base, page) = page + 1;
  return base;
}

static char* numbered_small_pages(void) {
  char* base = map_private(SIZE);
  madvise(base, SIZE, MADV_NOHUGEPAGE);
  return numbered(base);
}

static void expect_numbered(char* base) {
  for (int page = 0; page < PAGES; page++) EXPECT_EQ(*word(base, page), page + 1);
}

static void* nothing(void* unused) { return unused; }

TEST(memory) {
  char* base = numbered_small_pages();
  char* last = base + SIZE - PAGE;
  IN_CHILD {
    expect_numbered(base);
    OK(madvise(base, SIZE, MADV_DONTNEED));
    EXPECT_EQ(peek(last), 0);
  }
  IN_CHILD execute(COMMAND("exit", "0"));
  join_thread(start_thread(nothing, NULL));
  OK(mlock(base, SIZE));
  EXPECT_EQ(number_after("/proc/self/status", "VmLck:"), SIZE / 1024);
  EXPECT_GE(number_after("/proc/self/smaps_rollup", "Locked:"), SIZE / 1024);
  OK(munlockall());
  OK(mprotect(base, SIZE, PROT_READ));
  EXPECT_EQ(write_fault(last), SIGSEGV);
  expect_numbered(base);
  FAILS(mmap(base, SIZE, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
  OK(munmap(base, SIZE));
  EXPECT_EQ(read_fault(last), SIGSEGV);
  OK(mmap(base, SIZE, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
}

TEST(moves) {
  char* base = numbered(map_private(SIZE));
  IN_CHILD numbered(base);
  for (int offset = 3; offset >= 0; offset -= 3) {
    char* target = free_range(2 * SIZE) + offset * PAGE;
    char* old = base;
    base = OK(mremap(old, SIZE, SIZE + PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target));
    EXPECT_EQ(read_fault(old + SIZE - PAGE), SIGSEGV);
    OK(munmap(base + SIZE, PAGE));
    expect_numbered(base);
  }
}

TEST(file_over_memory) {
  int fd = OK(open("file", O_RDWR | O_CREAT, 0600));
  OK(ftruncate(fd, SIZE));
  numbered(map_file(fd, SIZE, MAP_SHARED));
  char* base = map_private(SIZE);
  madvise(base, SIZE, MADV_NOHUGEPAGE);
  for (int page = 0; page < PAGES; page++) *word(base, page) = -1;
  OK(mmap(base, SIZE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0));
  expect_numbered(base);
  OK(ftruncate(fd, 0));
  EXPECT_EQ(read_fault(base + SIZE - PAGE), SIGBUS);
}

TEST(many_mappings_of_a_file) {
  int fd = OK(open("file", O_RDWR | O_CREAT, 0600));
  OK(ftruncate(fd, PAGE));
  char* last = NULL;
  for (int count = 0; count < 2000; count++) peek(last = map_file(fd, PAGE, MAP_SHARED));
  IN_CHILD {
    OK(ftruncate(fd, 0));
    EXPECT_EQ(read_fault(last), SIGBUS);
  }
  EXPECT_EQ(read_fault(last), SIGBUS);
}

static char* counted;
static atomic_int rounds, stop;

/* Writes each round's number to three pages in turn, one of them through the kernel. */
static void* count_rounds(void* unused) {
  struct ends pipe = make_pipe(0);
  for (long round = 1; !stop; rounds = round++) {
    OK(write(pipe.writer, &round, sizeof round));
    OK(read(pipe.reader, word(counted, 0), sizeof round));
    *(volatile long*)word(counted, PAGES - 1) = round;
    *(volatile long*)word(counted, PAGES / 2) = round;
  }
  return unused;
}

TEST(fork_copies_one_moment) {
  counted = numbered_small_pages();
  pthread_t counter = start_thread(count_rounds, NULL);
  for (int forks = 0; forks < 5; forks++) {
    await_count(&rounds, rounds + 1);
    IN_CHILD {
      long first = *word(counted, 0), second = *word(counted, PAGES - 1);
      long third = *word(counted, PAGES / 2);
      EXPECT(first >= second && second >= third && third >= first - 1);
      EXPECT_EQ(*word(counted, 1), 2);
    }
  }
  stop = 1;
  join_thread(counter);
}

TEST(descriptors) {
  enum { COUNT = 20000 };
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){COUNT, COUNT}));
  struct ends pipe = make_pipe(O_NONBLOCK);
  for (int fd = 100; fd < COUNT; fd++) OK(dup2(pipe.writer, fd));
  OK(close(pipe.writer));
  CHILD(child) {
    OK(fcntl(COUNT - 1, F_GETFD));
    sleep_for_ever();
  }
  OK(syscall(SYS_close_range, 100, COUNT - 2, 0));
  FAILS(fcntl(COUNT - 2, F_GETFD), EBADF);
  OK(close(COUNT - 1));
  char byte;
  FAILS(read(pipe.reader, &byte, 1), EAGAIN);
  kill_and_reap(child);
  EXPECT_EQ(read(pipe.reader, &byte, 1), 0);
}

TEST(directory) {
  enum { NAMES = 8000 };
  char name[16];
  OK(mkdir("full", 0700));
  int directory = OK(open("full", O_RDONLY));
  for (int number = 0; number < NAMES; number++) {
    sprintf(name, "%d", number);
    OK(mknodat(directory, name, S_IFREG | 0600, 0));
  }
  DIR* listing = fdopendir(directory);
  int removed = 0;
  for (struct dirent* entry; (entry = readdir(listing));)
    removed += unlinkat(directory, entry->d_name, 0) == 0;
  EXPECT_EQ(removed, NAMES);
  OK(rmdir("full"));
}
