/* Leaves a little over a tenth of memory free, none of it in neighbouring pages. Then it runs a
 * command, for as long as which the memory stays so. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, PERCENT_AT_FIRST = 2 };

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  exit(2);
}

static long pages_over(long percent) {
  int control = open("/proc/sys/vm/drop_caches", O_WRONLY);
  require(write(control, "3", 1) == 1 && close(control) == 0, "drop_caches");
  struct sysinfo memory;
  sysinfo(&memory);
  return ((long)memory.freeram - (long)memory.totalram * percent / 100) * memory.mem_unit / PAGE;
}

int main(int argc, char** argv) {
  require(argc > 2, "usage: scatter PERCENT COMMAND...");
  /* Pages that are touched in a row are neighbours. A twentieth goes to keeping track of them. */
  long pages = pages_over(PERCENT_AT_FIRST), touched = 0;
  char* memory = mmap(0, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "mmap");
  require(madvise(memory, pages * PAGE, MADV_NOHUGEPAGE) == 0, "madvise");
  require(madvise(memory, pages * PAGE, MADV_DONTFORK) == 0, "madvise");
  for (long more; (more = pages_over(PERCENT_AT_FIRST) * 19 / 20) > 0;) {
    while (more-- > 0) memory[touched++ * PAGE] = 1;
  }
  long wanted = -pages_over(atoi(argv[1])), stride = touched / wanted;
  require(stride > 1, "too much to free");
  for (long page = 0; page < wanted; page++)
    require(madvise(memory + page * stride * PAGE, PAGE, MADV_DONTNEED) == 0, "madvise");

  pid_t child = fork();
  if (child == 0) require(execvp(argv[2], argv + 2) == 0, argv[2]);
  int status;
  require(waitpid(child, &status, 0) == child, "waitpid");
  return status != 0;
}
