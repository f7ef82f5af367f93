/* Replays a trace on a modelled machine, and prints where the time went, as JSON.
 *
 *   mtrace-replay TRACE whole|independent <MACHINE
 *
 * With `independent`, each core's part runs from the start of its first operation to the end of its
 * last. See play.h, and docs/model.md for the method. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "causes.h"
#include "locks.h"
#include "machine.h"
#include "play.h"

static const char* const activity_names[ACTIVITY_COUNT] = {"work",  "memory",     "lines", "locks",
                                                           "ticks", "interrupts", "idle"};

/* A core that did nothing has no file. */
static void map_events(struct core* core, const char* trace) {
  g_autofree char* path = g_strdup_printf("%s/%u", trace, core->number);
  const int file = open(path, O_RDONLY);
  if (file < 0 && errno == ENOENT && access(trace, F_OK) == 0) return;
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) fail("cannot read %s: %s", path, strerror(errno));
  if (status.st_size % sizeof(struct event) != 0) fail("%s is not a trace", path);
  core->end = status.st_size / sizeof(struct event);
  if (core->end) core->events = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (core->events == MAP_FAILED) fail("cannot read %s: %s", path, strerror(errno));
  close(file);
}

static void keep_only_operations(struct core* core) {
  while (core->end && core->events[core->end - 1].kind != EVENT_OPERATION) core->end--;
  while (core->first < core->end && core->events[core->first].kind != EVENT_START) core->first++;
}

static void report(void) {
  fputs("{\"cores\":[", stdout);
  for (const struct core* core = cores; core < cores + machine.cores; core++) {
    printf("%s{\"cycles\":%.2f,\"operations\":%" PRIu64 ",\"instructions\":%" PRIu64 ",\"spent\":{",
           core == cores ? "" : ",", core->clock, core->operations, core->instructions);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
      printf("%s\"%s\":%.2f", activity ? "," : "", activity_names[activity], core->spent[activity]);
    }
    fputs("}}", stdout);
  }
  printf("],\"broken_locks\":%" PRIu64 ",\"causes\":", broken_locks);
  report_causes(stdout);
  puts("}");
}

int main(int argc, char** argv) {
  if (argc != 3 || (strcmp(argv[2], "whole") != 0 && strcmp(argv[2], "independent") != 0)) {
    fail("usage: mtrace-replay TRACE whole|independent <MACHINE");
  }
  const bool independent = strcmp(argv[2], "independent") == 0;
  read_machine(stdin);
  make_caches();
  for (unsigned number = 0; number < machine.cores; number++) {
    cores[number].number = number;
    map_events(&cores[number], argv[1]);
    if (independent) keep_only_operations(&cores[number]);
  }
  play(independent);
  report();
  return 0;
}
