/* /proc, /dev, /sys and the calls that describe the machine. */
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <linux/magic.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

TEST(process_links) {
  char directory[FORMAT_SIZE];
  EXPECT(getcwd(directory, sizeof directory));
  EXPECT_TEXT(link_target("/proc/self"), FORMAT("%d", getpid()));
  EXPECT_TEXT(link_target("/proc/self/cwd"), directory);
  EXPECT_EQ(STAT("/proc/self/exe").st_ino, STAT(own_program).st_ino);
  EXPECT_EQ(open_with("file", "text"), 3);
  EXPECT_TEXT(listing("/proc/self/fd"), "0 1 2 3 4");
  OK(rename("file", "moved"));
  EXPECT_TEXT(link_target("/proc/self/fd/3"), FORMAT("%s/moved", directory));
  OK(unlink("moved"));
  EXPECT_TEXT(contents("/proc/self/fd/3"), "text");
  int reader = make_pipe(0).reader;
  EXPECT_TEXT(link_target("/proc/self/fd/4"), FORMAT("pipe:[%lu]", FSTAT(reader).st_ino));
}

PROGRAM(sleep) { sleep_for_ever(); }

TEST(process_state) {
  CHILD(child) {
    become(USER);
    OK(execve(own_program, (char*[]){"name", PROGRAM_OPTION, "sleep", NULL},
              (char*[]){"X=1", NULL}));
  }
  await_state(child, 'S');
  const char* status = FORMAT("/proc/%d/status", child);
  EXPECT_EQ(number_after(status, "PPid:"), getpid());
  EXPECT_EQ(number_after(status, "Uid:"), USER);
  EXPECT_EQ(number_after(status, "Threads:"), 1);
  EXPECT_GT(number_after(status, "VmRSS:"), 0);
  EXPECT_EQ(number_after(FORMAT("/proc/%d/stat", child), " (guesttest) S "), getpid());
  EXPECT_TEXT(contents(FORMAT("/proc/%d/cmdline", child)), "name");
  EXPECT_TEXT(contents(FORMAT("/proc/%d/environ", child)), "X=1");
  EXPECT_EQ(STAT(FORMAT("/proc/%d", child)).st_uid, USER);
  EXPECT(strstr(listing("/proc"), FORMAT(" %d ", child)));
  int fd = OK(open(status, O_RDONLY));
  kill_and_reap(child);
  EXPECT(!exists(status));
  MAY_FAIL(read(fd, &(char){0}, 1), ESRCH);
}

TEST(other_users_are_private) {
  become(USER);
  FAILS(open(FORMAT("/proc/%d/environ", getppid()), O_RDONLY), EACCES);
  FAILS(open(FORMAT("/proc/%d/fd/0", getppid()), O_RDONLY), EACCES);
  FAILS(open(FORMAT("/proc/%d/cwd", getppid()), O_RDONLY), EACCES);
  FAILS(open(FORMAT("/proc/%d/maps", getppid()), O_RDONLY), EACCES);
  FAILS(sethostname("x", 1), EPERM);
  FAILS(mount("tmpfs", ".", "tmpfs", 0, NULL), EPERM);
}

TEST(memory_map) {
  char* page = map_file(open_with("file", "x"), PAGE, MAP_SHARED);
  const char* line = FORMAT("%08lx-%08lx rw-s 00000000 ", (long)page, (long)page + PAGE);
  EXPECT(strstr(contents("/proc/self/maps"), line));
  EXPECT(strstr(contents("/proc/self/maps"), "[stack]"));
}

TEST(machine) {
  struct utsname names;
  struct sysinfo system;
  OK(uname(&names));
  OK(sysinfo(&system));
  EXPECT_TEXT(names.machine, "x86_64");
  EXPECT_EQ(number_after("/proc/meminfo", "MemTotal:"), system.totalram * system.mem_unit / 1024);
  EXPECT_LT(system.freeram, system.totalram);
  EXPECT_GE(number_after("/proc/uptime", "") + 1, system.uptime);
  EXPECT_GT(number_after("/proc/loadavg", "/"), 2);
  EXPECT(strstr(contents("/proc/stat"), "\ncpu0 "));
  EXPECT_TEXT(contents("/sys/devices/system/cpu/online"),
              cpu_count() == 1 ? "0\n" : FORMAT("0-%d\n", cpu_count() - 1));
}

TEST(devices) {
  char bytes[2][32] = {"not zeros"};
  EXPECT_EQ(STAT("/dev/null").st_rdev, makedev(1, 3));
  PUT(OK(open("/dev/null", O_WRONLY | O_TRUNC)), "lost");
  EXPECT_TEXT(contents("/dev/null"), "");
  FAILS(write(OK(open("/dev/full", O_WRONLY)), "x", 1), ENOSPC);
  int zero = OK(open("/dev/zero", O_RDWR));
  EXPECT_EQ(read(zero, bytes, sizeof bytes), sizeof bytes);
  EXPECT_FILLED(bytes, sizeof bytes, 0);
  EXPECT_FILLED(map_file(zero, PAGE, MAP_PRIVATE), PAGE, 0);
  EXPECT_EQ(read(OK(open("/dev/urandom", O_RDONLY)), bytes[0], 32), 32);
  EXPECT_EQ(getrandom(bytes[1], 32, 0), 32);
  EXPECT_NE(memcmp(bytes[0], bytes[1], 32), 0);
  FAILS(getrandom(bytes, 1, 0x100), EINVAL);
}

TEST(mount) {
  struct statfs system;
  OK(mkdir("point", 0755));
  make_file("point/hidden", "");
  FAILS(mount("none", "point", "no such type", 0, NULL), ENODEV);
  OK(mount("tmpfs", "point", "tmpfs", 0, NULL));
  make_file("point/file", "text");
  EXPECT_TEXT(listing("point"), "file");
  EXPECT_EQ(STAT("point/..").st_ino, STAT(".").st_ino);
  EXPECT_NE(STAT("point").st_dev, STAT(".").st_dev);
  OK(statfs("point", &system));
  EXPECT_EQ(system.f_type, TMPFS_MAGIC);
  FAILS(rename("point/file", "file"), EXDEV);
  FAILS(link("point/file", "file"), EXDEV);
  FAILS(rmdir("point"), EBUSY);
  OK(umount("point"));
  EXPECT_TEXT(listing("point"), "hidden");
}
