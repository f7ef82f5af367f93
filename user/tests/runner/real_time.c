#include "tests/runner/real_time.h"

#include "tests/runner/proc.h"
#include "tests/test.h"

static struct {
  atomic_int length;
  char text[64];
}* record;

void become_boss(void) {
  record = (void*)map_shared(PAGE);
  pin_to_cpu(0);
  OK(set_scheduler(0, SCHED_FIFO, BOSS));
}

pid_t fork_under(int policy, int priority) {
  const pid_t child = OK(fork());
  if (child) OK(set_scheduler(child, policy, priority));
  return child;
}

void let_run(pid_t pid) {
  sleep_for(MILLISECOND);
  await_state(pid, 'S');
}

void reap_all(void) {
  for (int status; wait(&status) > 0;) EXPECT_EQ(status, 0);
}

int priority_in_force(pid_t pid) {
  const long shown = stat_field(FORMAT("/proc/%d/stat", pid), 18);
  return shown < 0 ? (int)(-1 - shown) : 0;
}

void note(char event) {
  const int place = record->length++;
  EXPECT_LT(place, sizeof record->text - 1);
  record->text[place] = event;
}

const char* events(void) { return record->text; }
