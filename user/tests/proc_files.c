/* What /proc says of a process's descriptors, arguments and relatives, and its settings. */
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

static long read_file(const char* path, char* buffer, size_t size) {
  const int fd = OK(open(path, O_RDONLY));
  const long length = OK(read(fd, buffer, size));
  OK(close(fd));
  return length;
}

static long write_file(const char* path, const char* text) {
  return write(OK(open(path, O_WRONLY)), text, strlen(text));
}

TEST(descriptor_links) {
  const struct ends pipe = make_pipe(0);
  const int file = open_with("file", "");
  EXPECT_EQ(LSTAT(FORMAT("/proc/self/fd/%d", pipe.reader)).st_mode, S_IFLNK | 0500);
  EXPECT_EQ(LSTAT(FORMAT("/proc/self/fd/%d", pipe.writer)).st_mode, S_IFLNK | 0300);
  EXPECT_EQ(LSTAT(FORMAT("/proc/self/fd/%d", file)).st_mode, S_IFLNK | 0700);
  EXPECT_EQ(LSTAT("/proc/self/fd/0").st_size, 64);
  EXPECT_EQ(STAT("/proc/self/fd").st_size, file + 1);
}

TEST(descriptor_details) {
  make_file("file", "some text");
  const int fd = OK(open("file", O_RDWR | O_APPEND | O_CLOEXEC));
  take(fd, 4);
  const char* path = FORMAT("/proc/self/fdinfo/%d", fd);
  const long mount = number_after(path, "mnt_id:");
  EXPECT_TEXT(contents(path), FORMAT("pos:\t4\nflags:\t02102002\nmnt_id:\t%ld\nino:\t%lu\n", mount,
                                     FSTAT(fd).st_ino));
  EXPECT_EQ(number_after("/proc/self/mountinfo", ""), mount);
  EXPECT_TEXT(listing("/proc/self/fdinfo"), "0 1 2 3 4");
  become(USER);
  FAILS(open(FORMAT("/proc/%d/fdinfo/0", getppid()), O_RDONLY), EACCES);
}

TEST(locks) {
  const int fd = open_with("file", "");
  const struct stat status = FSTAT(fd);
  const char* file =
      FORMAT("%02x:%02x:%lu", major(status.st_dev), minor(status.st_dev), status.st_ino);
  OK(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 5, .l_len = 10}));
  OK(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 20}));
  OK(flock(fd, LOCK_SH));
  const char* const lines[] = {FORMAT(": POSIX  ADVISORY  WRITE %d %s 5 14\n", getpid(), file),
                               FORMAT(": OFDLCK ADVISORY  READ -1 %s 20 EOF\n", file),
                               FORMAT(": FLOCK  ADVISORY  READ %d %s 0 EOF\n", getpid(), file)};
  for (int index = 0; index < COUNT_OF(lines); index++) {
    EXPECT(strstr(contents("/proc/locks"), lines[index]));
    EXPECT(strstr(contents(FORMAT("/proc/self/fdinfo/%d", fd)), lines[index]));
  }
  OK(close(fd));
  EXPECT(!strstr(contents("/proc/locks"), file));
}

/* A server shows its role by writing over its arguments, and on into its environment. */
PROGRAM(retitle) {
  char text[PAGE];
  char* title = program_invocation_name;
  const long length = read_file("/proc/self/cmdline", text, sizeof text);
  EXPECT_EQ(title + length, environ[0]);
  memset(title, 'x', length + 5);
  title[length + 5] = '\0';
  EXPECT_EQ(read_file("/proc/self/cmdline", text, sizeof text), length + 6);
  EXPECT_TEXT(text, title);

  /* With its last terminator in place, it is the arguments and no more. */
  title[2] = title[length - 1] = '\0';
  EXPECT_EQ(read_file("/proc/self/cmdline", text, sizeof text), length);
  _exit(0);
}

TEST(title_runs_into_environment) {
  IN_CHILD {
    OK(execve(own_program, (char*[]){"name", PROGRAM_OPTION, "retitle", NULL},
              (char*[]){"VARIABLE=with room for a title", NULL}));
  }
}

static void* idle(__attribute__((unused)) void* unused) { sleep_for_ever(); }

TEST(relatives) {
  const char* children = FORMAT("/proc/self/task/%d/children", getpid());
  EXPECT_TEXT(contents(children), "");
  CHILD(child) { sleep_for_ever(); }
  EXPECT_TEXT(contents(children), FORMAT("%d ", child));
  EXPECT_EQ(STAT("/proc/self/task").st_nlink, 3);
  start_thread(idle, NULL);
  EXPECT_EQ(STAT("/proc/self/task").st_nlink, 4);
}

TEST(long_file_in_small_reads) {
  enum { REGIONS = 600 };
  char* pages = map_private(2 * REGIONS * PAGE);
  for (int index = 0; index < REGIONS; index++)
    OK(mprotect(pages + 2 * index * PAGE, PAGE, PROT_READ));
  FILE* maps = open_stream("/proc/self/maps");
  int found = 0;
  for (char line[256]; fgets(line, sizeof line, maps);) {
    const char* expected = pages + 2 * found * PAGE;
    found += strtoul(line, NULL, 16) == (uintptr_t)expected && strstr(line, " r--p ");
  }
  EXPECT_EQ(found, REGIONS);
}

TEST(writing_what_cannot_be_written) {
  FAILS(open("/proc/sys/kernel/ostype", O_WRONLY), EACCES);
  FAILS(open("/proc/sys/vm/drop_caches", O_RDONLY), EACCES);
  FAILS(open("/sys/devices/system/cpu/online", O_WRONLY), EACCES);
  FAILS(write_file("/proc/self/stat", "1"), EINVAL);
  FAILS(write_file("/proc/meminfo", "1"), EIO);
}

TEST(settings_are_obeyed_or_refused) {
  static const char* const names[] = {"kernel/pid_max", "fs/nr_open", "net/core/somaxconn",
                                      "vm/max_map_count", "kernel/randomize_va_space"};
  for (int index = 0; index < COUNT_OF(names); index++) {
    const char* path = FORMAT("/proc/sys/%s", names[index]);
    const long value = number_after(path, "");
    const long other = value > 2 ? value - 64 : 1;
    FAILS(write_file(path, "word\n"), EINVAL);
    const bool obeyed = MAY_FAIL(write_file(path, FORMAT("%ld\n", other)), EINVAL);
    EXPECT_EQ(number_after(path, ""), obeyed ? other : value);
    OK(write_file(path, FORMAT("%ld\n", value)));
  }
}

TEST(names_are_cut_to_fit) {
  const char* path = "/proc/sys/kernel/domainname";
  const char* usual = FORMAT("%s", contents(path));
  EXPECT_EQ(write_file(path, "one\ntwo\n"), 8);
  EXPECT_TEXT(contents(path), "one\n");
  EXPECT_EQ(write_file(path, repeated('x', 100)), 100);
  EXPECT_EQ(strlen(contents(path)), 65);
  OK(write_file(path, usual));
}

TEST(processors) {
  char labels[PAGE] = "";
  FILE* file = open_stream("/proc/cpuinfo");
  for (char line[PAGE]; fgets(line, sizeof line, file) && *line != '\n';) {
    line[strcspn(line, "\t:")] = '\0';
    if (!strstr("microcode bugs TLB size vmx flags", line) || !strcmp(line, "flags"))
      strlcat(labels, FORMAT("%s,", line), sizeof labels);
  }
  EXPECT_TEXT(labels,
              "processor,vendor_id,cpu family,model,model name,stepping,cpu MHz,cache size,"
              "physical id,siblings,core id,cpu cores,apicid,initial apicid,fpu,fpu_exception,"
              "cpuid level,wp,flags,bogomips,clflush size,cache_alignment,address sizes,"
              "power management,");
}
