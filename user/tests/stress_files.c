/* Races between threads on several cores, in which what POSIX promises must still hold. */
#include <sys/file.h>

#include <linux/fs.h>

#include "tests/test.h"

enum { THREADS = 4, ROUNDS = 1000 };

static int fd;
static atomic_int wins;

static void create_exclusively(int index) {
  for (int round = 0; round < ROUNDS; round++) {
    const char* name = FORMAT("%d", round);
    wins +=
        index % 2 ? MAY_FAIL(mknod(name, 0644, 0), EEXIST) : MAY_FAIL(mkdir(name, 0755), EEXIST);
    EXPECT(exists(name));
  }
}

static void remove_once(int index) {
  (void)index;
  for (int round = 0; round < ROUNDS; round++)
    wins -= MAY_FAIL(remove(FORMAT("%d", round)), ENOENT);
}

TEST(one_winner_for_each_name) {
  run_threads(THREADS, create_exclusively);
  EXPECT_EQ(wins, ROUNDS);
  run_threads(THREADS, remove_once);
  EXPECT_EQ(wins, 0);
  EXPECT_TEXT(listing("."), "");
  EXPECT_EQ(STAT(".").st_nlink, 2);
}

static void replace_or_read(int index) {
  const char* own = FORMAT("new%d", index);
  for (int round = 0; round < ROUNDS; round++) {
    if (index < THREADS / 2) {
      make_file(own, "whole");
      OK(rename(own, "target"));
    } else {
      EXPECT_TEXT(contents("target"), "whole");
    }
  }
}

TEST(rename_never_hides_its_target) {
  make_file("target", "whole");
  run_threads(THREADS, replace_or_read);
  EXPECT_TEXT(listing("."), "target");
}

static void link_and_count(int index) {
  const char* own = FORMAT("link%d", index);
  for (int round = 0; round < ROUNDS; round++) {
    OK(link("file", own));
    long count = FSTAT(fd).st_nlink;
    EXPECT_GE(count, 2);
    EXPECT_LE(count, 1 + THREADS);
    OK(unlink(own));
  }
}

TEST(link_count) {
  fd = open_with("file", "");
  run_threads(THREADS, link_and_count);
  EXPECT_EQ(FSTAT(fd).st_nlink, 1);
}

static void shuffle_names(int index) {
  unsigned seed = test_seed + index;
  for (int round = 0; round < 3 * ROUNDS; round++) {
    const char* from = FORMAT("%d/%d", rand_r(&seed) % 2, rand_r(&seed) % 3);
    const char* to = FORMAT("%d/%d", rand_r(&seed) % 2, rand_r(&seed) % 3);
    switch (rand_r(&seed) % 4) {
      case 0: wins += MAY_FAIL(link("file", to), EEXIST); break;
      case 1: wins += MAY_FAIL(link(from, to), EEXIST, ENOENT); break;
      case 2: wins -= MAY_FAIL(unlink(from), ENOENT); break;
      case 3: MAY_FAIL(rename_with(from, to, RENAME_NOREPLACE), EEXIST, ENOENT); break;
    }
  }
}

TEST(names_are_neither_lost_nor_doubled) {
  make_file("file", "");
  OK(mkdir("0", 0755));
  OK(mkdir("1", 0755));
  run_threads(THREADS, shuffle_names);
  int names = 0;
  for (int index = 0; index < 6; index++) names += exists(FORMAT("%d/%d", index / 3, index % 3));
  EXPECT_EQ(names, wins);
  EXPECT_EQ(STAT("file").st_nlink, 1 + names);
}

static void nest_directories(int index) {
  const char* own = index % 2 ? "a" : "b";
  const char* inside = index % 2 ? "b/a" : "a/b";
  for (int round = 0; round < ROUNDS; round++) {
    if (MAY_FAIL(rename(own, inside), ENOENT, EINVAL)) OK(rename(inside, own));
  }
}

TEST(renames_make_no_loop) {
  OK(mkdir("a", 0755));
  OK(mkdir("b", 0755));
  run_threads(THREADS, nest_directories);
  EXPECT_TEXT(listing("."), "a b");
  EXPECT_EQ(STAT(".").st_nlink, 4);
}

/* Each moves its own directory into the next, so all of them at once would make a ring. */
static void join_ring(int index) {
  int next = fd + (index + 1) % THREADS;
  const char* own = FORMAT("%d", index);
  for (int round = 0; round < ROUNDS; round++) {
    if (!MAY_FAIL(renameat(AT_FDCWD, own, next, own), EINVAL)) continue;
    OK(renameat(next, own, AT_FDCWD, own));
    EXPECT_EQ(FSTAT(fd + index).st_ino, STAT(own).st_ino);
  }
}

TEST(renames_make_no_ring) {
  for (int index = 0; index < THREADS; index++) {
    OK(mkdir(FORMAT("%d", index), 0755));
    fd = OK(open(FORMAT("%d", index), O_RDONLY)) - index;
  }
  run_threads(THREADS, join_ring);
  EXPECT_TEXT(listing("."), "0 1 2 3");
}

static void fill_or_remove(int index) {
  const char* own = FORMAT("directory/%d", index);
  for (int round = 0; round < ROUNDS; round++) {
    MAY_FAIL(mkdir("directory", 0755), EEXIST);
    if (MAY_FAIL(mknod(own, 0644, 0), ENOENT)) OK(unlink(own));
    MAY_FAIL(rmdir("directory"), ENOENT, ENOTEMPTY);
  }
}

TEST(rmdir_takes_no_file_with_it) { run_threads(THREADS, fill_or_remove); }

static void grow_or_list(int index) {
  for (int round = 0; round < ROUNDS; round++) {
    if (index > 0) OK(mknod(FORMAT("%d-%d", index, round), 0644, 0));
    EXPECT(exists("steady"));
    if (index > 0 || round % 100 != 0) continue;
    DIR* directory = open_directory(".");
    int seen = 0;
    for (struct dirent* entry; (entry = readdir(directory));) seen += entry->d_name[0] == 's';
    EXPECT_EQ(seen, 1);
    OK(closedir(directory));
  }
}

TEST(readers_survive_a_growing_directory) {
  make_file("steady", "");
  run_threads(THREADS, grow_or_list);
}

enum { RECORD = 100 };

static void write_records(int index) {
  char record[RECORD];
  memset(record, index + 1, RECORD);
  for (int round = 0; round < ROUNDS; round++) EXPECT_EQ(write(fd, record, RECORD), RECORD);
}

static void check_records(int reader) {
  int counts[THREADS] = {0};
  for (int number = 0; number < THREADS * ROUNDS; number++) {
    const char* record = take(reader, RECORD);
    EXPECT(record[0] >= 1 && record[0] <= THREADS);
    EXPECT_FILLED(record, RECORD, record[0]);
    EXPECT_LE(++counts[record[0] - 1], ROUNDS);
  }
}

TEST(appends_do_not_overlap) {
  fd = OK(open("file", O_WRONLY | O_CREAT | O_APPEND, 0644));
  run_threads(THREADS, write_records);
  check_records(OK(open("file", O_RDONLY)));
}

TEST(shared_offset_moves_atomically) {
  fd = open_with("file", "");
  run_threads(THREADS, write_records);
  check_records(OK(open("file", O_RDONLY)));
}

/* A write's end shows in the size at once, to a reader and to a mapping. */
static void extend_with_own_records(int index) {
  char record[RECORD];
  memset(record, index + 1, RECORD);
  const char* mapped = map_file(fd, (long)THREADS * ROUNDS * RECORD, MAP_SHARED);
  for (long round = 0; round < ROUNDS; round++) {
    long offset = (round * THREADS + index) * RECORD;
    EXPECT_EQ(pwrite(fd, record, RECORD, offset), RECORD);
    EXPECT_EQ(peek(mapped + offset + RECORD - 1), index + 1);
    if (round % 100 == 99) EXPECT_GE(FSTAT(fd).st_size, offset + RECORD);
    if (round % 100 == 49) EXPECT_EQ(pread(fd, record, RECORD, offset), RECORD);
  }
}

TEST(scattered_writes_extend_a_file) {
  fd = open_with("file", "");
  run_threads(THREADS, extend_with_own_records);
  EXPECT_EQ(FSTAT(fd).st_size, THREADS * ROUNDS * RECORD);
  check_records(fd);
}

/* Leaves gaps from alternate CPUs, and returns the size. */
static long extend_from_all_cpus(void) {
  enum { WRITES = 600, GAP = 3000 };
  long end = lseek(fd, 0, SEEK_END);
  for (int count = 0; count < WRITES; count++, end++) {
    pin_to_cpu(count % cpu_count());
    EXPECT_EQ(pwrite(fd, "x", 1, end += GAP), 1);
  }
  return end;
}

TEST(size_is_exact_after_writes_from_several_cpus) {
  fd = open_with("file", "");
  int appender = OK(open("file", O_WRONLY | O_APPEND));
  long size = extend_from_all_cpus();
  PUT(appender, "y");
  EXPECT_EQ(lseek(fd, size - 2, SEEK_SET), size - 2);
  EXPECT_EQ(memcmp(take(fd, 10), "\0xy", 3), 0);
  size = extend_from_all_cpus();
  OK(ftruncate(fd, size - 1));
  OK(ftruncate(fd, size));
  EXPECT_EQ(lseek(fd, -1, SEEK_END), size - 1);
  EXPECT_EQ(*take(fd, 1), 0);
  size = extend_from_all_cpus();
  EXPECT_EQ(FSTAT(fd).st_size, size);
  extend_from_all_cpus();
}

TEST(small_pipe_writes_do_not_mix) {
  struct ends pipe = make_pipe(0);
  CHILD(reader) { check_records(pipe.reader); }
  fd = pipe.writer;
  run_threads(THREADS, write_records);
  EXPECT_EXIT(reader, 0);
}

static void truncate_write_or_read(int index) {
  unsigned seed = test_seed + index;
  char buffer[PAGE];
  for (int round = 0; round < ROUNDS; round++) {
    long offset = rand_r(&seed) % (16 * PAGE);
    if (index == 0) {
      OK(ftruncate(fd, offset));
    } else if (index == 1) {
      EXPECT_EQ(pwrite(fd, memset(buffer, 1, PAGE), PAGE, offset), PAGE);
    } else if (index == 2) {
      long size = OK(pread(fd, buffer, PAGE, offset));
      while (size-- > 0) EXPECT_EQ(buffer[size] & ~1, 0);
    } else {
      char* memory = map_file(fd, 16 * PAGE, round % 2 ? MAP_SHARED : MAP_PRIVATE);
      EXPECT_NE(write_fault(memory + offset), SIGSEGV);
      OK(munmap(memory, 16 * PAGE));
    }
  }
}

TEST(truncation_exposes_no_foreign_bytes) {
  fd = open_with("file", "");
  run_threads(THREADS, truncate_write_or_read);
}

static void open_own_files(int index) {
  const char* own = FORMAT("%d", index);
  make_file(own, own);
  for (int round = 0; round < ROUNDS; round++) {
    EXPECT_TEXT(contents(own), own);
    int opened = OK(open(own, O_RDONLY));
    EXPECT_LE(opened, fd + THREADS);
    EXPECT_EQ(dup2(opened, fd), fd);
    OK(close(opened));
    EXPECT_EQ(FSTAT(fd).st_size, 1);
  }
}

TEST(descriptors_are_never_confused) {
  fd = open_with("file", "x");
  run_threads(THREADS, open_own_files);
}

static void count_under_lock(int index) {
  (void)index;
  int own = OK(open("file", O_RDWR));
  for (int round = 0; round < ROUNDS / 4; round++) {
    OK(flock(own, LOCK_EX));
    OK(ftruncate(own, FSTAT(own).st_size + 1));
    OK(flock(own, LOCK_UN));
  }
}

TEST(locks_exclude) {
  make_file("file", "");
  run_threads(THREADS, count_under_lock);
  EXPECT_EQ(STAT("file").st_size, THREADS * (ROUNDS / 4));
}
