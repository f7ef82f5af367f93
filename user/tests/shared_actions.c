/* Processes that share their signal actions. */
#include <sched.h>

#include "tests/test.h"

static void (*handler_of(int signal))(int) {
  struct sigaction action;
  OK(sigaction(signal, NULL, &action));
  return action.sa_handler;
}

static void do_nothing(__attribute__((unused)) int signal) {}

static pid_t start_sharer(int (*body)(void*), int flags) {
  return OK(clone(body, map_private(MIB) + MIB, CLONE_VM | CLONE_SIGHAND | SIGCHLD | flags, NULL));
}

static atomic_int stage;

static int trade_actions(__attribute__((unused)) void* argument) {
  set_handler(SIGUSR1, do_nothing, 0);
  stage = 1;
  await_count(&stage, 2);
  return handler_of(SIGUSR2) == SIG_IGN ? 7 : 1;
}

TEST(changes_reach_both_ways) {
  pid_t sharer = start_sharer(trade_actions, 0);
  await_count(&stage, 1);
  EXPECT(handler_of(SIGUSR1) == do_nothing);
  IN_CHILD {
    EXPECT(handler_of(SIGUSR1) == do_nothing);
    set_handler(SIGUSR1, SIG_DFL, 0);
  }
  EXPECT(handler_of(SIGUSR1) == do_nothing);
  set_handler(SIGUSR2, SIG_IGN, 0);
  stage = 2;
  EXPECT_EXIT(sharer, 7);
}

PROGRAM(ignore_user_signal) {
  EXPECT(handler_of(SIGUSR1) == SIG_DFL);
  set_handler(SIGUSR1, SIG_IGN, 0);
}

static int run_program(__attribute__((unused)) void* argument) {
  execute(COMMAND("ignore_user_signal"));
}

TEST(exec_ends_the_sharing) {
  set_handler(SIGUSR1, do_nothing, 0);
  EXPECT_EXIT(start_sharer(run_program, CLONE_VFORK), 0);
  EXPECT(handler_of(SIGUSR1) == do_nothing);
}
