/* What caches, memory and the TLB cost a core that shares nothing. */
#include <string.h>

#include "calibrate/probes.h"
#include "calibrate/ring.h"
#include "lib/cpus.h"

enum { STEPS = 2048, MOST_WARMING_STEPS = 1 << 19, LINES_PER_PAGE = 4096 / sizeof(struct link) };

static struct link* position;

static void follow(void) { position = ring_follow(position, STEPS); }

static double seconds_per_load(struct link* ring, long lines) {
  position = ring_follow(ring, 2 * lines < MOST_WARMING_STEPS ? 2 * lines : MOST_WARMING_STEPS);
  return median_seconds(follow) / STEPS;
}

static long lines_in(long bytes) { return (bytes - 1) / (long)sizeof(struct link) + 1; }

/* The memory is that of the partner's node, if there is a partner. */
void probe_loads(long bytes) {
  pin_to_cpu(1);
  struct link* ring = ring_create(lines_in(bytes), 1, HUGE_PAGES);
  pin_to_cpu(0);
  report("load", seconds_per_load(ring, lines_in(bytes)));
}

static struct {
  const volatile struct link* lines;
  long count;
  long next;
} stream;

static void read_on(void) {
  long next = stream.next;
  for (int step = 0; step < 8 * STEPS; step++) {
    (void)stream.lines[next].word;
    if (++next == stream.count) next = 0;
  }
  stream.next = next;
}

void probe_stream(long bytes) {
  stream.count = lines_in(bytes);
  stream.lines = memset(map_lines(stream.count, HUGE_PAGES), 1, bytes);
  report("streamed_line", median_seconds(read_on) / (8 * STEPS));
}

/* The same number of lines, first side by side and then each in a page of its own. */
void probe_pages(long pages) {
  const double dense = seconds_per_load(ring_create(pages, 1, SMALL_PAGES), pages);
  const double sparse =
      seconds_per_load(ring_create(pages, LINES_PER_PAGE + 1, SMALL_PAGES), pages);
  report("translation", sparse - dense);
}
