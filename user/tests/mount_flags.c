/* Each flag of a mount, wherever it applies. */
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "tests/runner/mounts.h"
#include "tests/test.h"

enum { ST_NO_LINKS = 0x2000 };

PROGRAM(exit_with_effective_user) { _exit(geteuid() == 0 ? 0 : 1); }

static void copy_own_program(const char* path, mode_t mode) {
  int from = OK(open(own_program, O_RDONLY)), to = OK(creat(path, 0));
  while (OK(sendfile(to, from, NULL, MIB)) > 0) continue;
  OK(fchmod(to, mode));
  OK(close(to));
}

TEST(read_only) {
  mount_tmpfs("m", 0, NULL);
  make_file("m/file", "text");
  OK(mkdir("m/directory", 0755));
  OK(mkfifo("m/fifo", 0666));
  OK(mknod("m/null", S_IFCHR | 0666, makedev(1, 3)));
  OK(REMOUNT("m", MS_RDONLY, NULL));
  EXPECT(STATFS("m").f_flags & ST_RDONLY);

  FAILS(open("m/file", O_WRONLY), EROFS);
  FAILS(open("m/file", O_RDONLY | O_TRUNC), EROFS);
  FAILS(open("m/new", O_RDONLY | O_CREAT, 0644), EROFS);
  FAILS(open("m", O_RDWR | O_TMPFILE, 0644), EROFS);
  FAILS(access("m/file", W_OK), EROFS);
  FAILS(truncate("m/file", 0), EROFS);
  FAILS(mkdir("m/new", 0755), EROFS);
  FAILS(mkdir("m/directory", 0755), EEXIST);
  FAILS(symlink("file", "m/new"), EROFS);
  FAILS(link("m/file", "m/new"), EROFS);
  FAILS(unlink("m/file"), EROFS);
  FAILS(unlink("m/absent"), EROFS);
  FAILS(rmdir("m/directory"), EROFS);
  FAILS(rename("m/absent", "m/new"), EROFS);
  FAILS(bind(socket(AF_UNIX, SOCK_STREAM, 0), ADDRESS("m/socket")), EROFS);
  FAILS(chmod("m/null", 0600), EROFS);
  FAILS(chown("m/file", USER, GROUP), EROFS);
  FAILS(utimes("m/file", NULL), EROFS);
  FAILS(setxattr("m/file", "trusted.a", "", 0, 0), EROFS);
  const int fd = OK(open("m/file", O_RDONLY | O_CREAT, 0644));
  FAILS(fchmod(fd, 0600), EROFS);
  FAILS(open(FORMAT("/proc/self/fd/%d", fd), O_RDWR), EROFS);
  EXPECT_TEXT(take(fd, 9), "text");
  PUT(OK(open("m/null", O_WRONLY)), "x");
  PUT(OK(open("m/fifo", O_RDWR)), "x");

  OK(REMOUNT("m", 0, NULL));
  make_file("m/file", "other");
  OK(umount2("m", MNT_DETACH));
}

TEST(read_only_waits_for_writers) {
  mount_tmpfs("m", 0, NULL);
  const int fd = open_with("m/file", "text");
  IN_CHILD { FAILS(REMOUNT("m", MS_RDONLY, NULL), EBUSY); }
  FAILS(REMOUNT("m", MS_BIND | MS_RDONLY, NULL), EBUSY);
  PUT(fd, "more");
  char* mapped = map_file(fd, PAGE, MAP_SHARED);
  OK(close(fd));
  FAILS(REMOUNT("m", MS_RDONLY, NULL), EBUSY);
  OK(munmap(mapped, PAGE));
  OK(open("m/file", O_RDONLY));
  OK(REMOUNT("m", MS_RDONLY, NULL));
  OK(umount2("m", MNT_DETACH));
}

/* Whichever wins, no file is ever open for writing on a read-only mount. */
static void open_or_remount(int index) {
  for (int round = 0; round < 40; round++) {
    if (index == 0) {
      if (MAY_FAIL(REMOUNT("m", MS_RDONLY, NULL), EBUSY)) OK(REMOUNT("m", 0, NULL));
      continue;
    }
    const int fd = open("m/file", O_WRONLY);
    if (!MAY_FAIL(fd, EROFS)) continue;
    EXPECT(!(STATFS("m").f_flags & ST_RDONLY));
    OK(close(fd));
  }
}

TEST(read_only_races_with_open) {
  mount_tmpfs("m", 0, NULL);
  make_file("m/file", "");
  run_threads(3, open_or_remount);
  OK(umount("m"));
}

TEST(no_execution) {
  mount_tmpfs("m", MS_NOEXEC, NULL);
  copy_own_program("m/program", 0755);
  FAILS(execl("m/program", "program", NULL), EACCES);
  FAILS(access("m/program", X_OK), EACCES);
  OK(access("m", X_OK));
  const int fd = OK(open("m/program", O_RDONLY));
  FAILS(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE, fd, 0), EPERM);
  char* mapped = OK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
  FAILS(mprotect(mapped, PAGE, PROT_EXEC), EACCES);
  IN_CHILD { FAILS(mprotect(mapped, PAGE, PROT_EXEC), EACCES); }
  OK(mprotect(mapped, PAGE, PROT_WRITE));
  OK(umount2("m", MNT_DETACH));
}

static int status_of_set_id_program(void) {
  CHILD(child) {
    become(USER);
    OK(execl("m/program", "program", PROGRAM_OPTION, "exit_with_effective_user", NULL));
  }
  int status = 0;
  OK(waitpid(child, &status, 0));
  return WEXITSTATUS(status);
}

TEST(no_set_id) {
  OK(chmod(".", 0755));
  mount_tmpfs("m", MS_NOSUID, NULL);
  copy_own_program("m/program", S_ISUID | 0755);
  EXPECT_EQ(status_of_set_id_program(), 1);
  OK(REMOUNT("m", 0, NULL));
  EXPECT_EQ(status_of_set_id_program(), 0);
  OK(umount("m"));
}

TEST(no_devices) {
  mount_tmpfs("m", MS_NODEV, NULL);
  OK(mknod("m/null", S_IFCHR | 0666, makedev(1, 3)));
  OK(mknod("m/block", S_IFBLK | 0666, makedev(7, 0)));
  OK(mkfifo("m/fifo", 0666));
  FAILS(open("m/null", O_RDONLY), EACCES);
  FAILS(open("m/block", O_RDONLY), EACCES);
  OK(open("m/null", O_PATH));
  OK(open("m/fifo", O_RDWR));
  OK(umount2("m", MNT_DETACH));
}

TEST(no_symbolic_links) {
  mount_tmpfs("m", MS_NOSYMFOLLOW, NULL);
  make_file("m/file", "text");
  OK(symlink("file", "m/link"));
  OK(symlink(".", "m/here"));
  OK(symlink("m/file", "outside"));
  FAILS(open("m/link", O_RDONLY), ELOOP);
  FAILS(open("m/here/file", O_RDONLY), ELOOP);
  EXPECT_TEXT(link_target("m/link"), "file");
  EXPECT_TEXT(contents("outside"), "text");
  EXPECT(STATFS("m").f_flags & ST_NO_LINKS);
  OK(umount("m"));
}

/* Whether reading moves a time of access that is so many seconds from now. */
static bool read_moves_time(const char* path, long seconds) {
  const struct timespec times[] = {{time(NULL) + seconds, 0}, {0, UTIME_OMIT}};
  OK(utimensat(AT_FDCWD, path, times, 0));
  S_ISDIR(STAT(path).st_mode) ? listing(path) : contents(path);
  return STAT(path).st_atime != times[0].tv_sec;
}

TEST(times_of_access) {
  const struct {
    unsigned long flags;
    bool old_file, old_directory, recent_file;
  } cases[] = {
      {MS_STRICTATIME, true, true, true},
      {MS_RELATIME, true, true, false},
      {MS_NOATIME, false, false, false},
      {MS_STRICTATIME | MS_NODIRATIME, true, false, true},
      {MS_STRICTATIME | MS_NOATIME, true, true, true},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    mount_tmpfs("m", cases[i].flags, NULL);
    make_file("m/file", "text");
    OK(REMOUNT("m", MS_NOSUID, NULL)); /* which names no policy, and so keeps it */
    EXPECT_EQ(read_moves_time("m/file", -100), cases[i].old_file);
    EXPECT_EQ(read_moves_time("m", -100), cases[i].old_directory);
    EXPECT_EQ(read_moves_time("m/file", 100), cases[i].recent_file);
    OK(umount("m"));
  }
}

TEST(read_only_keeps_times) {
  mount_tmpfs("m", MS_STRICTATIME, NULL);
  make_file("m/file", "text");
  OK(utimes("m/file", (struct timeval[]){{1, 0}, {1, 0}}));
  OK(REMOUNT("m", MS_RDONLY, NULL));
  contents("m/file");
  EXPECT_EQ(STAT("m/file").st_atime, 1);
  OK(umount("m"));
}

TEST(are_reported) {
  mount_tmpfs("m", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME | MS_SYNCHRONOUS, "ro");
  const long expected = ST_RDONLY | ST_NOSUID | ST_NODEV | ST_NOEXEC | ST_NOATIME | ST_SYNCHRONOUS;
  EXPECT_EQ(STATFS("m").f_flags & (expected | ST_RELATIME), expected);
  EXPECT(strstr(mount_details("m"), " rw,nosuid,nodev,noexec,noatime - tmpfs source ro,sync"));
  FAILS(mkdir("m/new", 0755), EROFS);
  OK(umount("m"));
}

TEST(on_other_types) {
  OK(mkdir("m", 0755));
  OK(mount("proc", "m", "proc", MS_RDONLY, NULL));
  FAILS(open("m/self/comm", O_WRONLY), EROFS);
  OK(open("/proc/self/comm", O_WRONLY));
  OK(umount("m"));
  OK(mount("devtmpfs", "m", "devtmpfs", MS_NODEV, NULL));
  FAILS(open("m/null", O_RDONLY), EACCES);
  OK(open("/dev/null", O_RDONLY));
  OK(umount("m"));
}
