/* What /proc says of processes and threads, against known activity. */
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

/* The labels of a status file, but those that depend on how Linux was built. */
static const char* labels_of(const char* path) {
  static char labels[PAGE];
  *labels = '\0';
  FILE* file = open_stream(path);
  for (char line[PAGE]; fgets(line, sizeof line, file);) {
    line[strcspn(line, ":")] = '\0';
    if (strncmp(line, "x86_", 4) != 0) strlcat(labels, FORMAT("%s ", line), sizeof labels);
  }
  OK(fclose(file));
  return labels;
}

#define IDENTITY_LABELS \
  "State Tgid Ngid Pid PPid TracerPid Uid Gid FDSize Groups NStgid NSpid NSpgid NSsid Kthread "
#define TASK_LABELS                                                                        \
  "Threads SigQ SigPnd ShdPnd SigBlk SigIgn SigCgt CapInh CapPrm CapEff CapBnd CapAmb "    \
  "NoNewPrivs Seccomp Seccomp_filters Speculation_Store_Bypass SpeculationIndirectBranch " \
  "Cpus_allowed Cpus_allowed_list Mems_allowed Mems_allowed_list voluntary_ctxt_switches " \
  "nonvoluntary_ctxt_switches "

TEST(status) {
  const char* status = "/proc/self/status";
  EXPECT_TEXT(labels_of(status),
              "Name Umask " IDENTITY_LABELS
              "VmPeak VmSize VmLck VmPin VmHWM VmRSS RssAnon RssFile RssShmem VmData VmStk VmExe "
              "VmLib VmPTE VmSwap HugetlbPages CoreDumping THP_enabled untag_mask " TASK_LABELS);
  EXPECT_EQ(number_after(status, "NSpgid:"), getpgrp());
  EXPECT_EQ(number_after(status, "NSsid:"), getsid(0));
  EXPECT_EQ(number_after(status, "FDSize:"), 64);
  OK(dup2(0, 300));
  EXPECT_EQ(number_after(status, "FDSize:"), 512);
  PUT(OK(open("/proc/self/comm", O_WRONLY)), "a\\b\nc");
  EXPECT(strstr(contents(status), "Name:\ta\\\\b\\nc\n"));
  pin_to_cpu(0);
  EXPECT_EQ(number_after(status, "Cpus_allowed:"), 1);

  become(USER);
  block(SIGRTMIN);
  for (int count = 0; count < 3; count++) OK(raise(SIGRTMIN));
  EXPECT_EQ(number_after(status, "SigQ:"), 3);
}

TEST(zombie) {
  CHILD(child) {
    become(USER);
    _exit(7);
  }
  await_state(child, 'Z');
  const char* status = FORMAT("/proc/%d/status", child);
  EXPECT_TEXT(labels_of(status), "Name " IDENTITY_LABELS TASK_LABELS);
  EXPECT_EQ(number_after(status, "Gid:"), GROUP);
  EXPECT_EQ(stat_field(FORMAT("/proc/%d/stat", child), 52), 7 << 8);
  EXPECT_TEXT(contents(FORMAT("/proc/%d/statm", child)), "0 0 0 0 0 0 0\n");
}

static void* check_own_thread(void* unused) {
  const char* stat = "/proc/thread-self/stat";
  EXPECT_GT(stat_field(stat, 22), stat_field("/proc/self/stat", 22));
  EXPECT_EQ(stat_field(stat, 38), -1);
  EXPECT_EQ(stat_field("/proc/self/stat", 38), SIGCHLD);
  return unused;
}

TEST(thread_has_its_own_start) {
  sleep_for(30 * MILLISECOND);
  join_thread(start_thread(check_own_thread, NULL));
}

TEST(sleeping) {
  enum { FORKED_WITHOUT_EXEC = 0x40 };
  CHILD(child) { sleep_for_ever(); }
  await_state(child, 'S');
  const char* stat = FORMAT("/proc/%d/stat", child);
  EXPECT(stat_field(stat, 9) & FORKED_WITHOUT_EXEC);
  EXPECT_EQ(stat_field(stat, 35), 1);
  while (strlen(contents(FORMAT("/proc/%d/wchan", child))) <= 1) sleep_for(MILLISECOND);
  EXPECT_TEXT(contents("/proc/self/wchan"), "0");

  const long turns = number_at("/proc/self/schedstat", 3);
  for (int count = 0; count < 5; count++) sleep_for(2 * MILLISECOND);
  EXPECT_GT(number_at("/proc/self/schedstat", 3), turns);
  EXPECT_GT(number_at("/proc/self/schedstat", 1), 0);
  EXPECT_LE(number_at("/proc/self/schedstat", 1), now_on(CLOCK_THREAD_CPUTIME_ID) + SECOND);
}

TEST(input_and_output) {
  const char* io = "/proc/self/io";
  char bytes[100] = "";
  const int fd = open_with("file", "");
  const long written = number_after(io, "wchar:"), writes = number_after(io, "syscw:");
  OK(write(fd, bytes, 100));
  OK(pwrite(fd, bytes, 20, 0));
  OK(writev(fd, &(struct iovec){bytes, 3}, 1));
  IN_CHILD { OK(write(fd, bytes, 50)); }
  EXPECT_EQ(number_after(io, "wchar:"), written + 173);
  EXPECT_EQ(number_after(io, "syscw:"), writes + 4);
  EXPECT_EQ(number_after("/proc/thread-self/io", "wchar:"), written + 123);

  const long reads = number_after(io, "syscr:");
  const long length = (long)strlen(contents(io));
  const long taken = number_after(io, "rchar:");
  OK(pread(fd, bytes, 100, 0));
  const long growth = number_after(io, "rchar:") - taken - 100;
  EXPECT(growth >= length && growth <= length + 2); /* the file's own text was read too */
  EXPECT_EQ(number_after(io, "syscr:"), reads + 5);
  become(USER);
  FAILS(open(FORMAT("/proc/%d/io", getppid()), O_RDONLY), EACCES);
}

TEST(oom_score) {
  const char* path = "/proc/self/oom_score_adj";
  const long score = number_after("/proc/self/oom_score", "");
  const int fd = OK(open(path, O_WRONLY));
  PUT(fd, "300\n");
  EXPECT_GE(number_after("/proc/self/oom_score", ""), score + 199);
  EXPECT_TEXT(contents("/proc/self/oom_adj"), "5\n");
  IN_CHILD { EXPECT_TEXT(contents(path), "300\n"); }
  FAILS(write(fd, "1001", 4), EINVAL);
  PUT(fd, "-1000");
  EXPECT_TEXT(contents("/proc/self/oom_score"), "0\n");
  PUT(fd, "100");
  become(USER);
  PUT(fd, "500");
  PUT(fd, "100");
  FAILS(write(fd, "99", 2), EACCES);
}

TEST(undumpable_files_are_roots) {
  become(USER);
  EXPECT_EQ(STAT("/proc/self/").st_uid, USER);
  EXPECT_EQ(STAT("/proc/self/environ").st_uid, 0);
  EXPECT_TEXT(listing("/proc/self/fd"), "0 1 2 3");
}

TEST(machine) {
  const long forks = number_after("/proc/stat", "processes ");
  const long interrupts = number_after("/proc/stat", "intr ");
  CHILD(child) { sleep_for_ever(); }
  EXPECT_GE(number_at("/proc/loadavg", 5), child);
  EXPECT_GT(number_after("/proc/stat", "processes "), forks);
  while (number_after("/proc/stat", "intr ") == interrupts) sleep_for(MILLISECOND);

  OK(nice(5));
  const long niced = number_at("/proc/stat", 3);
  while (number_at("/proc/stat", 3) == niced) {
    for (volatile int count = 0; count < 100000; count++) continue;
  }
}

TEST(inodes_of_a_file_system) {
  OK(mkdir("point", 0755));
  OK(mount("tmpfs", "point", "tmpfs", 0, NULL));
  struct statfs empty, now;
  OK(statfs("point", &empty));
  EXPECT_EQ(empty.f_files - empty.f_ffree, 1);
  OK(mkdir("point/directory", 0755));
  make_file("point/file", repeated('x', 2 * PAGE));
  OK(link("point/file", "point/link"));
  OK(statfs("point", &now));
  EXPECT_EQ(now.f_files, empty.f_files);
  EXPECT_EQ(now.f_ffree, empty.f_ffree - 3);
  OK(rename("point/link", "point/directory/other"));
  OK(unlink("point/file"));
  OK(statfs("point", &now));
  EXPECT_EQ(now.f_ffree, empty.f_ffree - 2);
  OK(umount("point"));
}
