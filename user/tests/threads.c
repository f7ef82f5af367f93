#include <sched.h>
#include <sys/prctl.h>

#include <asm/prctl.h>

#include "tests/test.h"

static _Thread_local int own = 7;

static void* share_state(void* main_id) {
  EXPECT_EQ(getpid(), *(pid_t*)main_id);
  EXPECT_NE(gettid(), getpid());
  EXPECT_EQ(own, 7);
  own = 8;
  OK(dup2(STDIN_FILENO, CLOSED_FD));
  umask(077);
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  return map_private(PAGE);
}

TEST(what_is_shared) {
  own = 1;
  EXPECT_EQ(write_fault(join_thread(start_thread(share_state, &(pid_t){getpid()}))), 0);
  EXPECT_EQ(own, 1);
  OK(close(CLOSED_FD));
  EXPECT_EQ(umask(0), 077);
  raise(SIGUSR1);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
}

static void exit_in_thread_one(int index) {
  if (index == 1) _exit(5);
  if (index == 2) take(make_pipe(0).reader, 1);
  for (;;) continue;
}

TEST(exit_ends_them_all) {
  CHILD(child) { run_threads(4, exit_in_thread_one); }
  EXPECT_EXIT(child, 5);
}

static void crash_in_thread_one(int index) {
  if (index == 1) __builtin_trap();
  sleep_for_ever();
}

TEST(fault_ends_them_all) {
  DIES_OF(SIGILL) { run_threads(3, crash_in_thread_one); }
}

static void* outlive(void* unused) {
  (void)unused;
  await_state(getpid(), 'Z');
  make_file("file", "still here");
  _exit(6);
}

TEST(process_outlives_its_first_thread) {
  CHILD(child) {
    start_thread(outlive, NULL);
    pthread_exit(NULL);
  }
  EXPECT_EXIT(child, 6);
  EXPECT_TEXT(contents("file"), "still here");
}

static void* fork_and_leave(void* pid) {
  CHILD(child) {
    EXPECT_EQ(gettid(), getpid());
    EXPECT_TEXT(listing("/proc/self/task"), FORMAT("%d", getpid()));
  }
  *(pid_t*)pid = child;
  return NULL;
}

TEST(any_thread_reaps) {
  pid_t child;
  join_thread(start_thread(fork_and_leave, &child));
  EXPECT_EXIT(child, 0);
}

static void* wait_for_one_signal(void* id) {
  *(atomic_int*)id = gettid();
  FAILS(sigsuspend(&(sigset_t){0}), EINTR);
  return NULL;
}

TEST(signal_finds_a_thread_that_takes_it) {
  atomic_int id = 0;
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  pthread_t thread = start_thread(wait_for_one_signal, &id);
  await_count(&id, 1);
  raise(SIGUSR1); /* this one is for the main thread alone */
  await_state(id, 'S');
  EXPECT_EQ(deliveries[SIGUSR1], 0);
  OK(kill(getpid(), SIGUSR1));
  join_thread(thread);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT(is_pending(SIGUSR1));
  FAILS(syscall(SYS_tgkill, getppid(), gettid(), 0), ESRCH);
}

static void* read_for_ever(void* unused) {
  take(make_pipe(0).reader, 1);
  return unused;
}

TEST(cancellation) {
  pthread_t thread = start_thread(read_for_ever, NULL);
  sleep_for(10 * MILLISECOND);
  RETURNS(pthread_cancel(thread), 0);
  EXPECT_EQ(join_thread(thread), PTHREAD_CANCELED);
}

static atomic_int* progress;

static void count_for_ever(int index) {
  for (;;) progress[index] = (progress[index] + 1) & INT_MAX / 2;
}

TEST(stop_halts_them_all) {
  progress = (atomic_int*)map_shared(PAGE);
  CHILD(child) { run_threads(2, count_for_ever); }
  await_count(&progress[0], 1);
  await_count(&progress[1], 1);
  OK(kill(child, SIGSTOP));
  EXPECT_STOPPED(child, SIGSTOP);
  progress[0] = progress[1] = 0;
  sleep_for(20 * MILLISECOND);
  EXPECT_FILLED(progress, PAGE, 0);
  OK(kill(child, SIGCONT));
  await_count(&progress[0], 1);
  await_count(&progress[1], 1);
  kill_and_reap(child);
}

static void* sleep_on_a_cpu(void* number) {
  pin_to_cpu((int)(long)number);
  sleep_for_ever();
}

enum { MANY_THREADS = 300 };

TEST(exit_ends_hundreds) {
  struct ends pipe = make_pipe(O_NONBLOCK);
  CHILD(child) {
    cpu_count();
    for (long index = 0; index < MANY_THREADS; index++) start_thread(sleep_on_a_cpu, (void*)index);
  }
  OK(close(pipe.writer));
  EXPECT_EXIT(child, 0);
  RETURNS(read(pipe.reader, &(char){0}, 1), 0);
}

static void* work_on_a_cpu(void* number) {
  pin_to_cpu((int)(long)number);
  while (now_on(CLOCK_THREAD_CPUTIME_ID) < MILLISECOND) continue;
  *map_private(PAGE) = 1;
  return NULL;
}

enum { MAKERS = 4, ROUNDS = 10 };

static void make_threads_for_other_cpus(int index) {
  for (long round = 0; round < ROUNDS; round++)
    join_thread(start_thread(work_on_a_cpu, (void*)(index + round)));
}

static void await_being_alone(void) {
  while (strcmp(listing("/proc/self/task"), FORMAT("%d", getpid())) != 0) sleep_for(MILLISECOND);
}

TEST(totals_include_those_that_have_ended) {
  struct rusage before, after;
  OK(getrusage(RUSAGE_SELF, &before));
  long began = now_on(CLOCK_PROCESS_CPUTIME_ID), wall = now_on(CLOCK_MONOTONIC);
  run_threads(MAKERS, make_threads_for_other_cpus);
  await_being_alone();
  long taken = now_on(CLOCK_PROCESS_CPUTIME_ID) - began;
  EXPECT_GE(taken, MILLISECOND * MAKERS * ROUNDS);
  EXPECT_GE((now_on(CLOCK_MONOTONIC) - wall + 10 * MILLISECOND) * cpu_count(), taken);
  OK(getrusage(RUSAGE_SELF, &after));
  EXPECT_GE(after.ru_minflt - before.ru_minflt, MAKERS * ROUNDS);
}

TEST(descriptors_are_unshared_once_threads_have_ended) {
  run_threads(MAKERS, make_threads_for_other_cpus);
  await_being_alone();
  sleep_for(10 * MILLISECOND);
  int fd = OK(open("file", O_RDWR | O_CREAT, 0600));
  OK(lockf(fd, F_LOCK, 0));
  OK(unshare(CLONE_FILES)); /* a copy would close the old table, and so drop the lock */
  IN_CHILD { FAILS(lockf(fd, F_TLOCK, 0), EAGAIN); }
}

static void* make_threads_and_leave(void* unused) {
  await_state(getpid(), 'Z');
  run_threads(MAKERS, make_threads_for_other_cpus);
  return unused;
}

TEST(the_last_to_end_ends_the_process) {
  CHILD(child) {
    cpu_count();
    for (int index = 0; index < 3; index++) start_thread(make_threads_and_leave, NULL);
    syscall(SYS_exit, 0); /* after a fork, some versions of musl hang in pthread_exit */
  }
  EXPECT_EXIT(child, 0);
}

static atomic_int children_reaped;

/* A thread often reaps another's child, but there is always one left for each that has forked. */
static void fork_and_reap_any(int index) {
  for (int round = 0; round < 2 * ROUNDS; round++) {
    CHILD(child) { pin_to_cpu(index + round); }
    OK(wait(NULL));
    children_reaped++;
  }
}

TEST(threads_reap_each_others_children) {
  run_threads(MAKERS, fork_and_reap_any);
  EXPECT_EQ(children_reaped, 2 * MAKERS * ROUNDS);
  FAILS(waitpid(-1, NULL, WNOHANG), ECHILD);
}

static void* reap_elsewhere(void* pid) {
  pin_to_cpu(1);
  EXPECT_EXIT(*(pid_t*)pid, 0);
  FAILS(kill(-*(pid_t*)pid, 0), ESRCH);
  FAILS(waitpid(-1, NULL, WNOHANG), ECHILD);
  return NULL;
}

TEST(child_that_another_thread_reaps_is_gone_at_once) {
  pin_to_cpu(0);
  CHILD(child) { OK(setpgid(0, 0)); }
  join_thread(start_thread(reap_elsewhere, &(pid_t){child}));
}

TEST(name) {
  char name[16];
  OK(prctl(PR_GET_NAME, name));
  EXPECT_TEXT(name, "guesttest");
  OK(prctl(PR_SET_NAME, "0123456789abcdefgh"));
  EXPECT_TEXT(contents("/proc/self/comm"), "0123456789abcde\n");
}

TEST(thread_pointer) {
  void* base;
  OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
  EXPECT_EQ(base, __builtin_thread_pointer());
  FAILS(syscall(SYS_arch_prctl, ARCH_SET_FS, KERNEL_ADDRESS), EPERM);
  FAILS(syscall(SYS_arch_prctl, ARCH_SET_FS, NON_CANONICAL_ADDRESS), EPERM);
  FAILS(syscall(SYS_arch_prctl, 0, 0), EINVAL);
}
