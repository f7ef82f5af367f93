/* Does one address space scale? The three patterns by which RadixVM was measured. */
#include "bench/steps.h"

enum { GLOBAL_PAGES = 16, GLOBAL_BYTES = GLOBAL_PAGES * PAGE_BYTES };

/* In mode pipeline, the page that waits for each thread. In mode global, each thread's region. */
static struct {
  OWN_CACHE_LINE char* _Atomic memory;
} slots[MAX_CORES];

static void expect_touched(const char* byte) {
  if (*(const volatile char*)byte != 1) errx(EXIT_FAILURE, "a page lost another thread's write");
}

static void pass_along(struct worker* self) {
  char* page = map_memory(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE);
  touch(page);
  int next = (self->index + 1) % self->cores;
  while (slots[next].memory) __builtin_ia32_pause();
  slots[next].memory = page;

  while (!(page = slots[self->index].memory)) __builtin_ia32_pause();
  slots[self->index].memory = NULL;
  expect_touched(page);
  touch(page);
  MUST(munmap(page, PAGE_BYTES));
}

/* Each thread of the ring can be one operation ahead of the thread that feeds it. */
static int ring_lead(int cores) { return cores; }

static void touch_everything(struct worker* self) {
  static struct barrier barrier;
  char* own = map_memory(NULL, GLOBAL_BYTES, PROT_READ | PROT_WRITE);
  touch_pages(own, GLOBAL_BYTES);
  slots[self->index].memory = own;
  barrier_wait(&barrier, self->cores, BY_SPINNING, NULL);

  /* Starting at the neighbour keeps threads from faulting on the same page in step. */
  for (int step = 1; step < self->cores; step++) {
    const char* other = slots[(self->index + step) % self->cores].memory;
    for (size_t offset = 0; offset < GLOBAL_BYTES; offset += PAGE_BYTES) {
      expect_touched(other + offset);
    }
  }
  barrier_wait(&barrier, self->cores, BY_SPINNING, NULL);
  MUST(munmap(own, GLOBAL_BYTES));
}

static int barrier_lead(int cores) {
  (void)cores;
  return 1;
}

static const struct mode modes[] = {
    {"local", "map a page, write it and unmap it", .operate = map_touch_and_unmap},
    {"pipeline", "map and write a page, which the next thread writes and unmaps",
     .operate = pass_along, .lead = ring_lead},
    {"global", "map and write 64 KiB, read every other thread's, and unmap",
     .operate = touch_everything, .lead = barrier_lead},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "mapbench",
      "Threads of one process map, touch and unmap memory. An operation is one region's life.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
