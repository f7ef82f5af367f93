/* Link counts and times, while other cores change them. */
#include "tests/test.h"

static int fd;

/* The reader asks once, and then often enough for a kernel to take a short cut. */
TEST(first_change_on_each_cpu) {
  static const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
  for (int stats = 1; stats <= 100; stats *= 100) {
    fd = open_with(FORMAT("file%d", stats), "");
    for (int cpu = 1; cpu <= MIN(cpu_count(), 8); cpu++) {
      pin_to_cpu(0);
      OK(futimens(fd, long_ago));
      for (int i = 0; i < stats; i++) EXPECT_EQ(FSTAT(fd).st_nlink, cpu);
      pin_to_cpu(cpu_count() - 1 - (cpu - 1) % cpu_count());
      OK(link(FORMAT("file%d", stats), FORMAT("link%d.%d", stats, cpu)));
      OK(pwrite(fd, "x", 1, cpu * PAGE));
      pin_to_cpu(0);
      struct stat status = FSTAT(fd);
      EXPECT_EQ(status.st_nlink, cpu + 1);
      EXPECT_GT(status.st_mtime, 1);
      EXPECT_GE(status.st_blocks, cpu * PAGE / 512);
    }
  }
}

TEST(many_files_from_another_cpu) {
  enum { FILES = 600 };
  pin_to_cpu(0);
  for (int file = 0; file < FILES; file++) OK(mknod(FORMAT("%d", file), 0644, 0));
  pin_to_cpu(1);
  for (int file = 0; file < FILES; file++) OK(link(FORMAT("%d", file), FORMAT("l%d", file)));
  for (int cpu = 1; cpu >= 0; cpu--) {
    pin_to_cpu(cpu);
    for (int file = 0; file < FILES; file++) EXPECT_EQ(STAT(FORMAT("%d", file)).st_nlink, 2);
  }
}

enum { ROUNDS = 300 };
static atomic_int started, finished, linked, highest;

static void link_or_take_the_name(int index) {
  for (int round = 1; round <= ROUNDS; round++) {
    started++;
    await_count(&started, 2 * round);
    if (index == 0) {
      linked += MAY_FAIL(link("file", FORMAT("%d", round)), EEXIST);
    } else {
      MAY_FAIL(mknod(FORMAT("%d", round), 0644, 0), EEXIST);
      highest = (int)FSTAT(fd).st_nlink;
    }
    finished++;
    await_count(&finished, 2 * round);
    if (index == 1) EXPECT_LE(highest, 1 + linked);
  }
}

TEST(failed_link_is_never_counted) {
  fd = open_with("file", "");
  run_threads(2, link_or_take_the_name);
}

TEST(temporary_file_is_linkable_once) {
  fd = OK(open(".", O_TMPFILE | O_RDWR, 0644));
  OK(linkat(fd, "", AT_FDCWD, "first", AT_EMPTY_PATH));
  OK(linkat(fd, "", AT_FDCWD, "second", AT_EMPTY_PATH));
  EXPECT_EQ(FSTAT(fd).st_nlink, 2);
  OK(unlink("first") ?: unlink("second"));
  FAILS(linkat(fd, "", AT_FDCWD, "third", AT_EMPTY_PATH), ENOENT);
  EXPECT_EQ(FSTAT(fd).st_nlink, 0);
}

/* A core that is busy alone passes epochs between its ticks, and must still settle its records of
 * another core's inodes before those are freed. The sanitized kernel notices if it does not. */
TEST(files_are_freed_on_another_cpu) {
  enum { FILES = 1000, OPENS = 40 };
  pin_to_cpu(0);
  for (int number = 0; number < FILES; number++) {
    char name[16];
    sprintf(name, "%d", number);
    OK(mknod(name, S_IFREG | 0600, 0));
  }
  pin_to_cpu(cpu_count() - 1);
  OK(usleep(100000));
  for (int number = 0; number < FILES; number++) {
    char name[16];
    sprintf(name, "%d", number);
    OK(unlink(name));
    for (int done = 0; done < OPENS; done++) OK(close(OK(open(".", O_RDONLY))));
  }
}
