#include <grp.h>
#include <sched.h>

#include "tests/test.h"

enum { MAX_THREADS = 256, CORE_DUMPED = 0x80, INTERRUPT_MICROSECONDS = 20000 };

static const char* describe_status(char buffer[FORMAT_SIZE], int status) {
  if (WIFEXITED(status)) return format_into(buffer, "exit status %d", WEXITSTATUS(status));
  if (WIFSTOPPED(status)) return format_into(buffer, "'%s'", strsignal(WSTOPSIG(status)));
  return format_into(buffer, "death by '%s'", strsignal(WTERMSIG(status)));
}

void check_end(struct place place, pid_t child, int status) {
  int actual;
  while (!check_race(place, waitpid(child, &actual, WIFSTOPPED(status) ? WUNTRACED : 0),
                     (const int[]){EINTR, 0}))
    continue;
  if ((actual & ~CORE_DUMPED) == status) return;
  char texts[2][FORMAT_SIZE];
  fail_at(place, "expected %s, got %s", describe_status(texts[0], status),
          describe_status(texts[1], actual));
}

bool fork_and_expect(struct place place, int status) {
  pid_t child = (pid_t)check_success(place, fork());
  if (child != 0) check_end(place, child, status);
  return child == 0;
}

void execute(char* const argv[]) {
  execv(argv[0], argv);
  FAIL("cannot execute %s: %m", argv[0]);
}

void sleep_for_ever(void) {
  for (;;) pause();
}

void kill_and_reap(pid_t child) {
  OK(kill(child, SIGKILL));
  EXPECT_KILLED(child, SIGKILL);
}

void await_state(pid_t pid, char state) {
  for (;; sleep_for(MILLISECOND)) {
    const char* name_end = strrchr(contents(FORMAT("/proc/%d/stat", pid)), ')');
    EXPECT(name_end);
    if (name_end[2] == state) return;
    if (name_end[2] == 'Z') FAIL("expected process %d to reach state %c, but it ended", pid, state);
  }
}

void become(uid_t user) {
  OK(setgroups(0, NULL));
  OK(setgid(GROUP));
  OK(setuid(user));
}

void set_limit(int resource, long soft) {
  struct rlimit limit;
  OK(getrlimit(resource, &limit));
  limit.rlim_cur = soft;
  if (limit.rlim_max < limit.rlim_cur) limit.rlim_max = limit.rlim_cur;
  OK(setrlimit(resource, &limit));
}

pthread_t start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  RETURNS(pthread_create(&thread, NULL, body, argument), 0);
  return thread;
}

void* join_thread(pthread_t thread) {
  void* result;
  RETURNS(pthread_join(thread, &result), 0);
  return result;
}

struct team {
  void (*body)(int index);
  pthread_barrier_t start;
  atomic_int next_index;
};

static void* run_member(void* argument) {
  struct team* team = argument;
  int index = team->next_index++;
  pin_to_cpu(index);
  pthread_barrier_wait(&team->start);
  team->body(index);
  return NULL;
}

void run_threads(int count, void (*body)(int index)) {
  struct team team = {.body = body};
  pthread_t threads[MAX_THREADS];
  EXPECT_LE(count, MAX_THREADS);
  RETURNS(pthread_barrier_init(&team.start, NULL, count), 0);
  for (int index = 0; index < count; index++) threads[index] = start_thread(run_member, &team);
  for (int index = 0; index < count; index++) join_thread(threads[index]);
}

void await_count(const atomic_int* counter, int value) {
  while (*counter < value) OK(sched_yield());
}

void set_handler(int signal, void (*handler)(int), int flags) {
  OK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

void set_info_handler(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO};
  OK(sigaction(signal, &action, NULL));
}

atomic_int deliveries[NSIG];
siginfo_t last_delivery;

static void record_delivery(int signal, siginfo_t* info, void* context) {
  (void)context;
  last_delivery = *info;
  deliveries[signal]++;
}

void count_signal(int signal, int flags) { set_info_handler(signal, record_delivery, flags); }

sigset_t* signal_set(sigset_t* set, const int signals[]) {
  for (const int* signal = signals; *signal != 0; signal++) OK(sigaddset(set, *signal));
  return set;
}

void block(int signal) { OK(sigprocmask(SIG_BLOCK, SIGNALS(signal), NULL)); }
void unblock(int signal) { OK(sigprocmask(SIG_UNBLOCK, SIGNALS(signal), NULL)); }

bool is_blocked(int signal) {
  sigset_t set;
  OK(sigprocmask(SIG_BLOCK, NULL, &set));
  return sigismember(&set, signal);
}

bool is_pending(int signal) {
  sigset_t set;
  OK(sigpending(&set));
  return sigismember(&set, signal);
}

void keep_interrupting(int flags) {
  const struct timeval period = {.tv_usec = INTERRUPT_MICROSECONDS};
  count_signal(SIGALRM, flags);
  OK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL));
}

long now_on(clockid_t clock) {
  struct timespec time;
  OK(clock_gettime(clock, &time));
  return nanoseconds_of(time);
}

void sleep_for(long nanoseconds) {
  struct timespec left = *DURATION(nanoseconds);
  while (!MAY_FAIL(nanosleep(&left, &left), EINTR)) continue;
}
