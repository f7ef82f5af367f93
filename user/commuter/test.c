/* The first call runs on one core and then the second on another, in two threads or two processes.
 *
 * Each caller spins in user mode while the other's call is traced. So the kernel sees both cores
 * busy in their address spaces, as it would if the calls overlapped, and schedules nothing. */
#include "test.h"

#include <abel.h>
#include <abel/marker.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/cpus.h"
#include "lib/must.h"
#include "setup.h"
#include "sharing.h"
#include "tasks.h"
#include "variables.h"

enum progress {
  SECOND_PROCESS_READY = 1,
  STATE_READY,
  SECOND_CALLER_WARM,
  SETTLED,
  SECOND_CALLER_SPINNING,
  FIRST_CALL_MADE,
  SECOND_CALL_MADE,
  FIRST_CHECKS_MADE,
};

enum { THREAD_STACK = 16 * PAGE };
enum { MOST_SPINS = 1 << 20, MOST_SECONDS = 5 };

/* Longer than a tick of either kernel's coarse clock, so that the calls do change the times. */
static const struct timespec settling_time = {.tv_nsec = 5000000};

static const struct script* script;
static struct stage* stage;
static const struct step* calls[2];

static void announce(enum progress progress) { advance(&stage->progress, progress); }

static void sleep_until(enum progress wanted) { await(&stage->progress, wanted); }

static void spin_until(enum progress wanted) {
  for (long spins = 0; stage->progress < (int)wanted; spins++) {
    if (spins == MOST_SPINS) errx(EXIT_FAILURE, "the other call does not return");
    __builtin_ia32_pause();
  }
}

/* A kernel may give each core a share of the addresses and descriptors that it chooses. */
static void use_own_shares(void) {
  MUST(close(MUST(open(".", O_RDONLY | O_CLOEXEC | O_ANYFD))));
  if (mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
    err(EXIT_FAILURE, "mmap");
  }
}

static void get_ready(int caller, struct call* call) {
  static alignas(PAGE) char buffers[2][LARGEST_TRANSFER];
  pin_to_cpu(calling_cpu(caller));
  set_up_caller(script, caller);
  call->buffer = buffers[caller];
  prepare_call(call, calls[caller]);
  call->result = 0;
  touch_code_and_stack(calls[caller]);
  if (warming) use_own_shares();
}

static void record(const struct call* call, const struct step* step) {
  set_result(step, call->result);
  describe_outcome(call, stage->outcomes[step - script->steps]);
}

static void take_turn(struct call* call, const struct step* step) {
  if (step->label) {
    delegate_call(call, step);
  } else {
    make_call(call);
  }
}

static void make_checks(struct call* call, int process) {
  FOR_EACH_STEP(step, script) {
    if (step->owner != process || !has_verb(step, "check")) continue;
    prepare_call(call, step);
    make_call(call);
    record(call, step);
  }
}

static void* second_caller(void* unused) {
  struct call call;
  get_ready(1, &call);
  announce(SECOND_CALLER_WARM);
  sleep_until(SETTLED);
  stage->progress = SECOND_CALLER_SPINNING;
  spin_until(FIRST_CALL_MADE);
  take_turn(&call, calls[1]);
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  stage->progress = SECOND_CALL_MADE;
  record(&call, calls[1]);
  make_checks(&call, 1);
  /* This process's pipe ends and mappings must outlast the other's checks. */
  if (calls[1]->owner == 1) sleep_until(FIRST_CHECKS_MADE);
  return unused;
}

static void first_caller(void) {
  struct call call;
  get_ready(0, &call);
  sleep_until(SECOND_CALLER_WARM);
  MUST(nanosleep(&settling_time, NULL));
  announce(SETTLED);
  spin_until(SECOND_CALLER_SPINNING);
  stage->window_opened = true;
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  take_turn(&call, calls[0]);
  stage->progress = FIRST_CALL_MADE;
  spin_until(SECOND_CALL_MADE);
  record(&call, calls[0]);
  make_checks(&call, 0);
}

static void run_in_two_threads(void) {
  static alignas(PAGE) char stack[THREAD_STACK];
  pthread_attr_t attributes;
  pthread_t thread;
  set_up_process(script, 0);
  remove_temporary_names();
  MUST_BE_ZERO(pthread_attr_init(&attributes));
  MUST_BE_ZERO(pthread_attr_setstack(&attributes, stack, sizeof stack));
  MUST_BE_ZERO(pthread_create(&thread, &attributes, second_caller, NULL));
  first_caller();
  MUST_BE_ZERO(pthread_join(thread, NULL));
}

static void run_in_two_processes(void) {
  pid_t second = MUST(fork());
  set_up_process(script, second == 0);
  if (second == 0) {
    announce(SECOND_PROCESS_READY);
    sleep_until(STATE_READY);
    second_caller(NULL);
    _exit(EXIT_SUCCESS);
  }
  sleep_until(SECOND_PROCESS_READY);
  remove_temporary_names();
  announce(STATE_READY);
  first_caller();
  announce(FIRST_CHECKS_MADE);
  MUST(waitpid(second, NULL, 0));
}

/* Whichever process fails must not leave the other waiting. */
static void kill_test(void) { kill(0, SIGKILL); }

static void find_calls(void) {
  int found = 0;
  FOR_EACH_STEP(step, script) {
    if (has_verb(step, "call") && found++ < 2) calls[found - 1] = step;
  }
  if (found != 2 || calls[0]->owner != 0) errx(EXIT_FAILURE, "a test has two calls, p0's first");
}

int run_test(const struct script* to_run, struct stage* shared) {
  script = to_run;
  stage = shared;
  stage->progress = 0;
  stage->window_opened = false;
  forget_results(script);
  forget_tasks(script);
  take_fresh_ports();
  pid_t first = MUST(fork());
  if (first == 0) {
    MUST(setpgid(0, 0));
    atexit(kill_test);
    alarm(MOST_SECONDS);
    find_calls();
    set_up_shared(script);
    (calls[1]->owner == 0 ? run_in_two_threads : run_in_two_processes)();
    _exit(EXIT_SUCCESS);
  }
  int status;
  MUST(waitpid(first, &status, 0));
  kill(-first, SIGKILL);
  while (wait(NULL) > 0) continue;
  return status;
}
