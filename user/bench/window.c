/* All threads run a warm-up and then the window, with nothing in flight between the two.
 *
 * In its loop a thread writes only lines of its own and reads one shared word, the limit, which
 * is written when time is up. The main thread is worker 0 and a signal keeps time, so a run on one
 * core is a single-threaded process, as the cheapest programs on either kernel are. */
#include "bench/window.h"

#include <abel/marker.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/clock.h"
#include "lib/cpus.h"

/* A row may fill a third of free memory, and its warm-up a fifth of that. */
enum { MEMORY_SHARE = 3, WARM_UP_SHARE = 5 };

struct phase {
  struct length length;
  long most_operations; /* for each thread */
};

static struct window window;
static struct phase warm_up;
static struct phase measured;

/* What the workers have in common. It has pages of its own, so that processes can share them. */
static struct {
  alignas(PAGE_BYTES) struct barrier barrier;
  struct {
    OWN_CACHE_LINE atomic_long operations;
  } limit, progress[MAX_CORES];
  double opened_at;
  double closed_at;
} common;

static void on_time_up(int signal) {
  (void)signal;
  /* This interrupts thread 0, so the others cannot get further than `lead` past its operation. */
  const struct mode* mode = window.mode;
  common.limit.operations =
      mode->lead ? common.progress[0].operations + 1 + mode->lead(window.cores) : 0;
}

static void set_timer(double seconds) {
  long microseconds = (long)(seconds * 1e6);
  const struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  MUST(setitimer(ITIMER_REAL, &timer, NULL));
}

static void start_phase(const struct phase* phase) {
  common.limit.operations = phase->most_operations;
  set_timer(phase->length.seconds);
}

static void start_warm_up(void) { start_phase(&warm_up); }

static void drain(void) {
  if (window.mode->drain) window.mode->drain();
}

static void end_warm_up(void) {
  set_timer(0);
  drain();
}

static void open_window(void) {
  start_phase(&measured);
  common.opened_at = monotonic_seconds();
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
}

static void close_window(void) {
  drain();
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  common.closed_at = monotonic_seconds();
  set_timer(0);
}

bool is_taking_turns(void) { return window.takes_turns; }

static void operate_in_turn(struct worker* self) {
  abel_take_turn();
  window.mode->operate(self);
}

static void run_phase(struct worker* self, const struct phase* phase) {
  void (*const operate)(struct worker*) =
      window.takes_turns ? operate_in_turn : window.mode->operate;
  const bool marks = !window.mode->marks_itself;
  atomic_long* published = &common.progress[self->index].operations;
  long done = 0;
  do {
    operate(self);
    if (marks) ABEL_MARK(ABEL_MARK_OPERATION);
    atomic_store_explicit(published, ++done, memory_order_relaxed);
  } while (done < atomic_load_explicit(&common.limit.operations, memory_order_relaxed));
  /* When memory rather than time ends a phase, it ends for everyone. */
  if (phase->length.seconds > 0 && done == phase->most_operations) common.limit.operations = 0;
}

static void work(int index) {
  struct worker self = {.index = index, .cores = window.cores, .size = window.mode->size};
  MUST(snprintf(self.name, sizeof self.name, "a%d", index));
  MUST(snprintf(self.other_name, sizeof self.other_name, "b%d", index));
  pin_to_cpu(index);
  if (window.mode->prepare) window.mode->prepare(&self);

  barrier_wait(&common.barrier, window.cores, BY_SLEEPING, start_warm_up);
  if (!window.is_cold) run_phase(&self, &warm_up);
  barrier_wait(&common.barrier, window.cores, BY_SLEEPING, end_warm_up);

  common.progress[index].operations = 0;
  barrier_wait(&common.barrier, window.cores, BY_SPINNING, open_window);
  run_phase(&self, &measured);
  barrier_wait(&common.barrier, window.cores, BY_SLEEPING, close_window);
}

static void* work_in_thread(void* index) {
  work(*(const int*)index);
  return NULL;
}

static long operations_that_fit(void) {
  if (window.mode->bytes_kept == 0) return LONG_MAX;
  struct sysinfo system;
  MUST(sysinfo(&system));
  long free_bytes = (long)(system.freeram * system.mem_unit);
  return free_bytes / MEMORY_SHARE / window.mode->bytes_kept / window.cores;
}

static void plan_phases(void) {
  long room = operations_that_fit();
  long warm_up_count = window.warm_up.operations ?: room / WARM_UP_SHARE;
  long count = window.length.operations ?: room - warm_up_count;
  if (warm_up_count < 1 || count > room - warm_up_count) {
    errx(EXIT_USAGE, "free memory holds only %ld operations for each of %d threads, with warm-up",
         room, window.cores);
  }
  warm_up = (struct phase){window.warm_up, warm_up_count};
  measured = (struct phase){window.length, count};
}

static void work_in_threads(void) {
  /* Only the main thread takes the timer's signal: the others inherit it blocked. */
  sigset_t timer_signal;
  sigemptyset(&timer_signal);
  sigaddset(&timer_signal, SIGALRM);
  MUST_BE_ZERO(pthread_sigmask(SIG_BLOCK, &timer_signal, NULL));
  static pthread_t threads[MAX_CORES];
  static int indexes[MAX_CORES];
  for (int index = 1; index < window.cores; index++) {
    indexes[index] = index;
    MUST_BE_ZERO(pthread_create(&threads[index], NULL, work_in_thread, &indexes[index]));
  }
  MUST_BE_ZERO(pthread_sigmask(SIG_UNBLOCK, &timer_signal, NULL));

  work(0);
  for (int index = 1; index < window.cores; index++)
    MUST_BE_ZERO(pthread_join(threads[index], NULL));
}

/* The timer belongs to whichever worker opens a phase. */
static void work_in_processes(void) {
  int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED;
  if (mmap(&common, sizeof common, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) {
    err(EXIT_FAILURE, "mmap");
  }
  common.barrier.spans_processes = true;
  for (int index = 0; index < window.cores; index++) {
    if (MUST(fork()) > 0) continue;
    work(index);
    _exit(EXIT_SUCCESS);
  }
  for (int left = window.cores, status; left > 0; left--) {
    MUST(wait(&status));
    if (status != 0) errx(EXIT_FAILURE, "a worker ended with wait status %d", status);
  }
}

struct measurement measure(const struct window* plan) {
  window = *plan;
  plan_phases();
  if (window.mode->set_up) window.mode->set_up(window.cores);

  const struct sigaction action = {.sa_handler = on_time_up, .sa_flags = SA_RESTART};
  MUST(sigaction(SIGALRM, &action, NULL));
  (window.mode->in_processes ? work_in_processes : work_in_threads)();
  if (window.mode->verify) window.mode->verify(window.cores);
  struct measurement result = {.seconds = common.closed_at - common.opened_at};
  for (int index = 0; index < plan->cores; index++)
    result.operations += common.progress[index].operations;
  return result;
}
