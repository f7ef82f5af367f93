/* Shorthand for processes, threads, signals and time. */
#ifndef USER_TESTS_RUNNER_TASKS_H
#define USER_TESTS_RUNNER_TASKS_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "tests/runner/check.h"

/* Each of these runs the block that follows it in a new process. CHILD declares `pid` and carries
 * on. The others wait, and expect the block to reach its end or to be killed by `signal`. */
#define CHILD(pid)              \
  const pid_t pid = OK(fork()); \
  for (; is_child(pid); _exit(0))
#define IN_CHILD for (; fork_and_expect(PLACE("child"), 0); _exit(0))
#define DIES_OF(signal) for (; fork_and_expect(PLACE("child"), signal); _exit(0))

/* These reap a child. */
#define EXPECT_EXIT(pid, code) check_end(PLACE(#pid), pid, (code) << 8)
#define EXPECT_KILLED(pid, signal) check_end(PLACE(#pid), pid, signal)

#define EXPECT_STOPPED(pid, signal) check_end(PLACE(#pid), pid, (signal) << 8 | 0x7f)

static inline bool is_child(pid_t from_fork) { return from_fork == 0; }
bool fork_and_expect(struct place place, int status);
void check_end(struct place place, pid_t child, int status);

_Noreturn void execute(char* const argv[]);
_Noreturn void sleep_for_ever(void);
void kill_and_reap(pid_t child);

/* Waits until /proc shows a process in a state such as 'S' (asleep) or 'Z' (zombie). */
void await_state(pid_t pid, char state);

enum { USER = 1000, OTHER_USER = 1001, GROUP = 2000, OTHER_GROUP = 2001 };

/* Gives up root for good, with GROUP as the only group. */
void become(uid_t user);
void set_limit(int resource, long soft);

pthread_t start_thread(void* (*body)(void*), void* argument);
void* join_thread(pthread_t thread);

/* Runs `body` with each index below `count`, in threads spread over the CPUs, and waits. */
void run_threads(int count, void (*body)(int index));

/* Yields until another thread or process has raised `counter` to `value`. */
void await_count(const atomic_int* counter, int value);

void set_handler(int signal, void (*handler)(int), int flags);
void set_info_handler(int signal, void (*handler)(int, siginfo_t*, void*), int flags);

/* Installs a handler that counts in `deliveries` and saves `last_delivery`. */
void count_signal(int signal, int flags);
extern atomic_int deliveries[NSIG];
extern siginfo_t last_delivery;

#define SIGNALS(...) signal_set(&(sigset_t){0}, (const int[]){__VA_ARGS__, 0})
sigset_t* signal_set(sigset_t* set, const int signals[]);
void block(int signal);
void unblock(int signal);
bool is_blocked(int signal);
bool is_pending(int signal);

/* Sends this process a caught SIGALRM every few milliseconds, so that any wait is interrupted. */
void keep_interrupting(int flags);

/* Bits of MXCSR that no process starts with. */
enum { ROUND_TO_ZERO = 0x6000 };

#define MILLISECOND 1000000L
#define SECOND (1000 * MILLISECOND)
#define DURATION(nanoseconds) (&(struct timespec){(nanoseconds) / SECOND, (nanoseconds) % SECOND})

static inline long nanoseconds_of(struct timespec time) {
  return time.tv_sec * SECOND + time.tv_nsec;
}
long now_on(clockid_t clock);
void sleep_for(long nanoseconds);

#define EXPECT_TAKES(nanoseconds, statement)                   \
  ({                                                           \
    const long started = now_on(CLOCK_MONOTONIC);              \
    statement;                                                 \
    EXPECT_GE(now_on(CLOCK_MONOTONIC) - started, nanoseconds); \
  })

#endif
