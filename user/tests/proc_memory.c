/* What /proc and getrusage say of memory, against known activity. Sizes from /proc are in KiB. */
#include <sys/auxv.h>
#include <sys/sysinfo.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

/* Linux's counts lag by a few hundred KiB for each CPU, and Abel's peaks may. */
#define SIZE (16 * MIB)
#define KIB (SIZE / 1024)
#define EXPECT_NEAR(actual, expected)        \
  ({                                         \
    const long figure = (actual);            \
    EXPECT_GT(figure, (expected) - KIB / 4); \
    EXPECT_LT(figure, (expected) + KIB / 4); \
  })

static long status(const char* label) { return number_after("/proc/self/status", label); }
static long meminfo(const char* label) { return number_after("/proc/meminfo", label); }

static char* write_pages(char* memory, long size) {
  for (long at = 0; at < size; at += PAGE) poke(memory + at, 1);
  return memory;
}

static char* read_pages(char* memory, long size) {
  for (long at = 0; at < size; at += PAGE) peek(memory + at);
  return memory;
}

static char* map_new_file(int sharing) {
  const int fd = open_with("file", "");
  for (long at = 0; at < SIZE; at += PAGE) EXPECT_EQ(pwrite(fd, "x", 1, at + PAGE - 1), 1);
  return map_file(fd, SIZE, sharing);
}

static long largest_resident(int who) {
  struct rusage usage;
  OK(getrusage(who, &usage));
  return usage.ru_maxrss;
}

/* What follows the label, among the lines of `smaps` for the region that holds the address. */
static const char* region_line(const void* address, const char* label) {
  static char line[PAGE];
  FILE* file = open_stream("/proc/self/smaps");
  for (bool inside = false; fgets(line, sizeof line, file);) {
    char* rest;
    const uintptr_t start = strtoul(line, &rest, 16);
    if (*rest == '-')
      inside = start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, NULL, 16);
    if (!inside || strncmp(line, label, strlen(label)) != 0) continue;
    OK(fclose(file));
    return line + strlen(label);
  }
  FAIL("no '%s' for %p", label, address);
}

static long region(const void* address, const char* label) {
  return strtol(region_line(address, label), NULL, 10);
}

TEST(sizes_by_kind) {
  const long size = status("VmSize:"), data = status("VmData:"), code = status("VmLib:");
  const long with_stack = number_at("/proc/self/statm", 6);
  char* memory = map_private(SIZE);
  map_shared(SIZE);
  EXPECT_EQ(status("VmSize:"), size + 2 * KIB);
  EXPECT_EQ(status("VmData:"), data + KIB);
  EXPECT_EQ(number_at("/proc/self/statm", 1) * 4, size + 2 * KIB);
  EXPECT_EQ(stat_field("/proc/self/stat", 23), (size + 2 * KIB) * 1024);
  IN_CHILD { EXPECT_EQ(number_at("/proc/self/statm", 6), with_stack + SIZE / PAGE); }
  OK(mprotect(memory, SIZE / 2, PROT_READ | PROT_EXEC));
  EXPECT_EQ(status("VmData:"), data + KIB / 2);
  EXPECT_EQ(status("VmLib:"), code + KIB / 2);
  OK(munmap(memory, SIZE));
  EXPECT_EQ(number_at("/proc/self/statm", 6), with_stack);
  EXPECT_EQ(with_stack * 4, data + status("VmStk:"));
  EXPECT_EQ(number_at("/proc/self/statm", 4) * 4, status("VmExe:"));

  EXPECT_GE(status("VmStk:"), 132);
  EXPECT_LT(status("VmStk:"), 1024);
  use_stack(2 * MIB);
  EXPECT_GE(status("VmStk:"), 2048);
  EXPECT_EQ(status("VmStk:"), region(&memory, "Size:"));
}

TEST(locked) {
  const long before = meminfo("Mlocked:");
  char* memory = map_private(SIZE);
  OK(mlock(memory, SIZE));
  EXPECT_EQ(status("VmLck:"), KIB);
  EXPECT_EQ(region(memory, "Locked:"), KIB);
  EXPECT(strstr(region_line(memory, "VmFlags:"), " lo "));
  EXPECT_NEAR(meminfo("Mlocked:"), before + KIB);
  IN_CHILD { EXPECT_EQ(status("VmLck:"), 0); }
  OK(munlock(memory, SIZE / 2));
  EXPECT_EQ(status("VmLck:"), KIB / 2);
  OK(munmap(memory, SIZE));
  EXPECT_EQ(status("VmLck:"), 0);
}

static void check_residency(void) {
  const long anonymous = status("RssAnon:"), file = status("RssFile:");
  char* private = read_pages(map_private(SIZE), SIZE);
  char* mapped = map_new_file(MAP_PRIVATE);
  char* shared = map_shared(SIZE);
  EXPECT_NEAR(status("VmRSS:"), anonymous + file);
  write_pages(private, SIZE);
  read_pages(mapped, SIZE);
  write_pages(shared, SIZE / 2);
  EXPECT_NEAR(status("RssAnon:"), anonymous + KIB);
  EXPECT_NEAR(status("RssFile:"), file + KIB);
  EXPECT_NEAR(status("RssShmem:"), KIB / 2);
  EXPECT_NEAR(stat_field("/proc/self/stat", 24) * 4, status("VmRSS:"));
  EXPECT_NEAR(number_at("/proc/self/statm", 3) * 4, file + KIB + KIB / 2);
  EXPECT_NEAR(number_after("/proc/self/smaps_rollup", "Rss:"), status("VmRSS:"));
  EXPECT_EQ(region(mapped, "Rss:"), KIB);
  EXPECT_GE(status("VmPTE:"), KIB / 512);

  write_pages(mapped, SIZE / 2);
  EXPECT_EQ(region(mapped, "Rss:"), KIB);
  EXPECT_EQ(region(mapped, "Anonymous:"), KIB / 2);
  EXPECT_NEAR(status("RssFile:"), file + KIB / 2);
  OK(truncate("file", 0));
  OK(madvise(shared, SIZE, MADV_DONTNEED));
  OK(munmap(private, SIZE));
  EXPECT_NEAR(status("VmRSS:"), anonymous + file);
  EXPECT_NEAR(status("VmHWM:"), anonymous + file + 2 * KIB + KIB / 2);
}

TEST(residency) { check_residency(); }

static void* check_residency_in_thread(void* unused) {
  check_residency();
  return unused;
}

TEST(residency_with_threads) { join_thread(start_thread(check_residency_in_thread, NULL)); }

static char* common;
static void read_common(__attribute__((unused)) int index) { read_pages(common, SIZE); }

TEST(threads_count_a_page_once) {
  common = map_new_file(MAP_SHARED);
  run_threads(4, read_common);
  EXPECT_EQ(region(common, "Rss:"), KIB);
  const long file = status("RssFile:");
  OK(munmap(common, SIZE));
  EXPECT_NEAR(status("RssFile:"), file - KIB);
}

TEST(shares_after_fork) {
  char* memory = write_pages(map_private(SIZE + 2 * PAGE) + PAGE, SIZE);
  OK(mprotect(memory - PAGE, PAGE, PROT_NONE));
  OK(mprotect(memory + SIZE, PAGE, PROT_NONE));
  EXPECT_EQ(region(memory, "Private_Dirty:"), KIB);
  IN_CHILD {
    EXPECT_EQ(region(memory, "Shared_Dirty:"), KIB);
    EXPECT_EQ(region(memory, "Pss:"), KIB / 2);
    write_pages(memory, SIZE / 2);
    EXPECT_EQ(region(memory, "Private_Dirty:"), KIB / 2);
    EXPECT_EQ(region(memory, "Pss:"), KIB * 3 / 4);
  }
}

/* Nothing looks while the memory is in use. */
TEST(peaks) {
  const long size = status("VmSize:"), resident = status("VmRSS:");
  OK(munmap(write_pages(map_private(4 * SIZE), SIZE), 4 * SIZE));
  EXPECT_EQ(status("VmPeak:"), size + 4 * KIB);
  EXPECT_NEAR(status("VmHWM:"), resident + KIB);
  EXPECT_NEAR(largest_resident(RUSAGE_SELF), resident + KIB);
  EXPECT_NEAR(largest_resident(RUSAGE_THREAD), resident + KIB);
  IN_CHILD { EXPECT_EQ(status("VmPeak:"), size); }
  EXPECT_NEAR(largest_resident(RUSAGE_CHILDREN), resident);
}

PROGRAM(die) { raise(SIGKILL); }

TEST(peak_outlasts_exec_and_death) {
  const long resident = status("VmRSS:");
  DIES_OF(SIGKILL) {
    OK(munmap(write_pages(map_private(SIZE), SIZE), SIZE));
    execute((char*[]){own_program, PROGRAM_OPTION, "die", NULL});
  }
  EXPECT_NEAR(largest_resident(RUSAGE_CHILDREN), resident + KIB);
}

static atomic_int arrivals;

/* They unmap in turn, since a peak may miss what another thread frees at the same moment. */
static void use_together(int index) {
  char* memory = write_pages(map_private(SIZE), SIZE);
  arrivals++;
  await_count(&arrivals, 2 + index);
  OK(munmap(memory, SIZE));
  arrivals++;
}

static void use_in_turn(int index) {
  await_count(&arrivals, index);
  OK(munmap(write_pages(map_private(SIZE), SIZE), SIZE));
  arrivals++;
}

TEST(peaks_with_threads) {
  const long size = status("VmSize:"), resident = status("VmRSS:");
  for (int together = 0; together < 2; together++) {
    IN_CHILD {
      run_threads(2, together ? use_together : use_in_turn);
      EXPECT_NEAR(status("VmHWM:"), resident + (1 + together) * KIB);
      EXPECT_NEAR(status("VmPeak:"), size + (1 + together) * KIB);
    }
  }
}

extern char etext[], edata[];

TEST(addresses) {
  const char* stat = "/proc/self/stat";
  static int initialised = 1;
  EXPECT_LE(stat_field(stat, 26), status);
  EXPECT_EQ(stat_field(stat, 27), etext);
  EXPECT_LE(stat_field(stat, 45), &initialised);
  EXPECT_EQ(stat_field(stat, 46), edata);
  EXPECT_EQ(((char**)stat_field(stat, 28))[1], program_invocation_name);
  EXPECT_EQ(stat_field(stat, 48), program_invocation_name);
  EXPECT_EQ(stat_field(stat, 49), stat_field(stat, 50));
  EXPECT_EQ(stat_field(stat, 51), getauxval(AT_EXECFN));

  const long heap = stat_field(stat, 47), end = syscall(SYS_brk, 0) + PAGE;
  EXPECT_EQ(syscall(SYS_brk, end), end);
  EXPECT(strstr(region_line((void*)heap, FORMAT("%08lx-", heap)), " [heap]\n"));
  const long vdso = (long)getauxval(AT_SYSINFO_EHDR);
  EXPECT(strstr(region_line((void*)vdso, FORMAT("%08lx-", vdso)), " [vdso]\n"));

  unsigned long pairs[64][2];
  const long count = OK(read(OK(open("/proc/self/auxv", O_RDONLY)), pairs, sizeof pairs)) / 16;
  EXPECT_GT(count, 10);
  for (int index = 0; index < count - 1; index++)
    EXPECT_EQ(getauxval(pairs[index][0]), pairs[index][1]);
  EXPECT_EQ(pairs[count - 1][0], AT_NULL);

  become(USER);
  for (int field = 45; field <= 51; field++)
    EXPECT_EQ(stat_field(FORMAT("/proc/%d/stat", getppid()), field), 0);
}

TEST(machine) {
  static const char* const labels[] = {
      "AnonPages:", "Cached:", "Shmem:", "Mapped:", "Committed_AS:"};
  static const int growth[] = {1, 2, 1, 2, 2};
  long before[COUNT_OF(labels)];
  for (int index = 0; index < COUNT_OF(labels); index++) before[index] = meminfo(labels[index]);
  const long faults = number_after("/proc/vmstat", "pgfault ");
  char* memory = write_pages(map_private(SIZE), SIZE);
  read_pages(map_new_file(MAP_SHARED), SIZE);
  write_pages(map_shared(SIZE), SIZE);
  for (int index = 0; index < COUNT_OF(labels); index++)
    EXPECT_NEAR(meminfo(labels[index]), before[index] + growth[index] * KIB);
  EXPECT_GE(number_after("/proc/vmstat", "pgfault "), faults + SIZE / PAGE);
  struct sysinfo system;
  OK(sysinfo(&system));
  EXPECT_NEAR((long)(system.sharedram * system.mem_unit / 1024), meminfo("Shmem:"));
  IN_CHILD { EXPECT_NEAR(meminfo("AnonPages:"), before[0] + KIB); }
  OK(munmap(memory, SIZE));
  /* The child may let go of its share a moment after it is reaped. */
  for (int tries = 0; tries < 1000 && meminfo("AnonPages:") > before[0] + KIB / 2; tries++)
    sleep_for(10 * MILLISECOND);
  EXPECT_NEAR(meminfo("AnonPages:"), before[0]);
  EXPECT_GT(meminfo("Slab:"), 0);
  EXPECT_GT(meminfo("KernelStack:"), 0);
  EXPECT_GT(meminfo("PageTables:"), 0);
}
