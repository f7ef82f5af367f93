/* planted NAME...: for each name, a window in which two cores share memory in a known way. */
#include <abel/marker.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_LINE __attribute__((aligned(64)))

enum { PAGE = 4096, REPEATS = 100, LOOPS = 1000, LONG_CALL = 10000000 };

static volatile struct OWN_LINE {
  long value;
} counter;
static volatile struct OWN_LINE {
  long left, right;
} pair;
static volatile struct OWN_LINE {
  long value;
} apart[2] __attribute__((aligned(128)));
static volatile struct OWN_LINE __attribute__((packed)) {
  char padding[60];
  long straddling;
  char rest;
} split;
static struct OWN_LINE {
  char text[64];
} buffers[2];
static struct OWN_LINE {
  atomic_int value;
} turn;

static int file;
static volatile char* aliases[2]; /* two mappings of the file's first page */
static volatile char* unmapped;

static void check(int succeeded) {
  if (!succeeded) abort();
}

static void true_sharing(int side) {
  for (int i = 0; i < REPEATS; i++) counter.value = side; /* planted: counter */
}

static void false_sharing(int side) {
  for (int i = 0; i < REPEATS && side == 0; i++) pair.left = i;  /* planted: left */
  for (int i = 0; i < REPEATS && side == 1; i++) pair.right = i; /* planted: right */
}

static void no_sharing(int side) { apart[side].value = counter.value; }
static void straddle(int side) { side == 0 ? (void)(split.straddling = 1) : (void)split.rest; }
static void alias(int side) { aliases[side][0] = 1; }
static void seek(int side) { check(lseek(file, 1 + side, SEEK_CUR) > 0); }
static void ask_parent(int side) { buffers[side].text[0] = (char)getppid(); }

static void contents(int side) {
  if (side == 0) aliases[0][0] = 1;
  if (side == 1) check(pread(file, buffers[1].text, 1, 0) == 1);
}

static void shoot_down(int side) {
  if (side == 0) (void)unmapped[0];
  if (side == 1) check(munmap((void*)unmapped, PAGE) == 0);
}

static void outlast_ticks(int side) {
  (void)side;
  for (int i = 0; i < LONG_CALL; i++) __asm__ volatile("");
}

/* Seven instructions for each operation, two of them locked; the NOPs do not count. */
static void known_instructions(void) {
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  for (int i = 0; i < LOOPS; i++) {
    __asm__ volatile(
        "nop; lock incq %0; xchg %%rax, %0; mov $32, %%ecx; mov %1, %%rdi; rep stosb; nopl (%%rax)"
        : "+m"(counter.value)
        : "i"(buffers)
        : "rax", "rcx", "rdi", "memory");
    ABEL_MARK(ABEL_MARK_OPERATION);
  }
  ABEL_MARK(ABEL_MARK_WINDOW_END);
}

/* Each operation uses eleven lines, the last two by one store, and twice over. Ten operations go by
 * before a line is used again. */
static void known_lines(void) {
  static volatile char OWN_LINE pool[10][11][64];
  memset((void*)pool, 0, sizeof pool);
  abel_name_window("lines");
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  for (int i = 0; i < LOOPS; i++) {
    for (int j = 0; j < 2 * 10; j++) {
      __asm__ volatile("movq $0, %0" : "=m"(pool[i % 10][j % 10][j % 10 == 9 ? 60 : 0]));
    }
    ABEL_MARK(ABEL_MARK_OPERATION);
  }
  ABEL_MARK(ABEL_MARK_WINDOW_END);
}

/* Never ends, and has a name that needs escaping. */
static void endless(void) {
  abel_name_window("\"caf\xc3\xa9\"\\\n\xff");
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  for (;;) ABEL_MARK(ABEL_MARK_OPERATION);
}

static const struct plant {
  const char* name;
  void (*call)(int side);
} plants[] = {
    {"true", true_sharing},
    {"false", false_sharing},
    {"none", no_sharing},
    {"straddle", straddle},
    {"alias", alias},
    {"seek", seek},
    {"parent", ask_parent},
    {"contents", contents},
    {"shootdown", shoot_down},
    {"ticks", outlast_ticks},
    {0},
};
static const struct plant* plant;

static void await_turn(int number) {
  while (turn.value != number) __builtin_ia32_pause();
}

static void call_in_turn(int side, int number) {
  void (*call)(int) = plant->call;
  await_turn(number);
  ABEL_MARK(ABEL_MARK_CALL_BEGIN);
  call(side);
  ABEL_MARK(ABEL_MARK_CALL_END);
  turn.value++;
}

/* Pins the thread, and faults in all that a call will use. */
static void settle(int side) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(side, &cpus);
  check(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
  if (plant->call != shoot_down) plant->call(side);
  unmapped[0] = 1;
}

static void* second_side(void* unused) {
  settle(1);
  turn.value = 1;
  call_in_turn(1, 3);
  await_turn(5);
  return unused;
}

static volatile char* map_page(int flags, int fd) {
  void* page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
  check(page != MAP_FAILED);
  return page;
}

static void run_plant(const char* name) {
  for (plant = plants; strcmp(plant->name, name) != 0; plant++) check(plant[1].name != NULL);
  unmapped = map_page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  turn.value = 0;
  pthread_t thread;
  check(pthread_create(&thread, NULL, second_side, NULL) == 0);
  settle(0);
  await_turn(1);
  abel_name_window(name);
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  turn.value = 2;
  call_in_turn(0, 2);
  await_turn(4);
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  turn.value = 5;
  check(pthread_join(thread, NULL) == 0);
}

int main(int argc, char** argv) {
  file = open("file", O_RDWR | O_CREAT, 0600);
  check(ftruncate(file, PAGE) == 0);
  for (int side = 0; side < 2; side++) aliases[side] = map_page(MAP_SHARED, file);
  buffers[0].text[0] = (char)(counter.value = 0);
  for (int index = 1; index < argc; index++) {
    if (strcmp(argv[index], "endless") == 0) endless();
    if (strcmp(argv[index], "count") == 0) {
      known_instructions();
    } else if (strcmp(argv[index], "lines") == 0) {
      known_lines();
    } else {
      run_plant(argv[index]);
    }
  }
  return 0;
}
