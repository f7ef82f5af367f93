#include "tasks.h"

#include <abel/marker.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/must.h"
#include "setup.h"
#include "sharing.h"
#include "variables.h"

enum progress { READY = 1, WANTED, CALLING };

/* One for each step. A task that has gone leaves the result zero. */
struct task {
  alignas(128) atomic_int progress;
  long result;
};

static const struct script* script;
static struct task* tasks;

void forget_tasks(const struct script* next) {
  script = next;
  if (!tasks) tasks = shared_memory(MAX_STEPS * sizeof *tasks);
  memset(tasks, 0, script->count * sizeof *tasks);
}

static struct task* task_of(const struct step* step) { return &tasks[step - script->steps]; }

static const struct step* step_for(const char* verb, const char* label) {
  FOR_EACH_STEP(step, script) {
    if (has_verb(step, verb) && has_label(step, label)) return step;
  }
  return NULL;
}

static void make_delegated_call(const struct step* own, const struct step* step) {
  struct task* task = task_of(step);
  struct call call = {0};
  prepare_call(&call, step);
  touch_code_and_stack(step);
  task->result = 0;
  advance(&task_of(own)->progress, READY);
  await(&task->progress, WANTED);
  task->progress = CALLING;
  make_call(&call);
  task->result = call.result;
}

static _Noreturn void live(const struct step* own) {
  const struct step* call = step_for("call", own->label);
  if (call) make_delegated_call(own, call);
  advance(&task_of(own)->progress, READY);
  for (;;) pause();
}

void make_child(const struct step* step) {
  const char* state = word_of(step, 1);
  bool is_running = strcmp(state, "running") == 0;
  pid_t child = MUST(fork());
  if (child == 0) {
    pin_to_cpu(calling_cpu(value_of(word_of(step, 0))));
    if (is_running) live(step);
    _exit(EXIT_SUCCESS);
  }
  if (is_running) {
    await(&task_of(step)->progress, READY);
  } else {
    int keep = strcmp(state, "zombie") == 0 ? WNOWAIT : 0;
    MUST(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | keep));
  }
  set_result(step, child);
}

static void start_thread(void* (*body)(void*), const struct step* step) {
  pthread_t thread;
  MUST_BE_ZERO(pthread_create(&thread, NULL, body, (void*)step));
  await(&task_of(step)->progress, READY);
}

static void* live_as_thread(void* step) {
  /* musl has every thread's exit clear one word, which is the lock of its list of threads. */
  int id = 1;
  syscall(SYS_set_tid_address, &id);
  pin_to_cpu(calling_cpu(value_of(word_of(step, 0))));
  live(step);
}

void make_thread(const struct step* step) { start_thread(live_as_thread, step); }

/* It falls asleep while the callers settle. */
static _Noreturn void* sleep_in_call(void* argument) {
  const struct step* step = argument;
  struct call call = {0};
  pin_to_cpu(calling_cpu(value_of(step->label)));
  prepare_call(&call, step);
  advance(&task_of(step)->progress, READY);
  make_untraced_call(&call);
  for (;;) pause();
}

void make_sleeper(const struct step* step) { start_thread(sleep_in_call, step); }

void delegate_call(struct call* call, const struct step* step) {
  struct task* task = task_of(step);
  advance(&task->progress, WANTED);
  while (task->progress != CALLING) sched_yield();
  ABEL_MARK(ABEL_MARK_CALL_END);
  call->signal = 0;
  call->result = task->result;
}
