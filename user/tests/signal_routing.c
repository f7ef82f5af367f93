/* Which thread a signal reaches, and that none is lost on the way. */
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "tests/test.h"

static atomic_int receiver;
static void note_receiver(int signal) { receiver = signal ? gettid() : 0; }

static void* receive_unblocked(void* id) {
  unblock(SIGUSR1);
  *(atomic_int*)id = gettid();
  sleep_for_ever();
}

TEST(goes_to_a_thread_that_does_not_block_it) {
  atomic_int id = 0;
  set_handler(SIGUSR1, note_receiver, 0);
  block(SIGUSR1);
  start_thread(receive_unblocked, &id);
  await_count(&id, 1);
  OK(kill(getpid(), SIGUSR1));
  await_count(&receiver, 1);
  EXPECT_EQ(receiver, id);
}

static void* signal_own_process(void* may_send) {
  await_count(may_send, 1);
  OK(kill(getpid(), SIGUSR1));
  sleep_for_ever();
}

TEST(first_thread_comes_before_the_sender) {
  atomic_int may_send = 0;
  set_handler(SIGUSR1, note_receiver, 0);
  start_thread(signal_own_process, &may_send);
  may_send = 1; /* pthread_create blocks every signal for a while */
  await_count(&receiver, 1);
  EXPECT_EQ(receiver, gettid());
}

static void* receive_second_signal(void* id) {
  unblock(SIGUSR2);
  *(atomic_int*)id = gettid();
  sleep_for_ever();
}

static void await_receiver(int signal) { await_count(&receiver, signal != 0); }

/* Both arrive while the first thread takes them, and its handler for one blocks the other. */
TEST(handler_passes_on_what_it_blocks) {
  struct sigaction action = {.sa_handler = await_receiver, .sa_mask = *SIGNALS(SIGUSR2)};
  OK(sigaction(SIGUSR1, &action, NULL));
  set_handler(SIGUSR2, note_receiver, 0);
  atomic_int id = 0;
  block(SIGUSR1);
  block(SIGUSR2); /* the stop may find this thread about to restart its call, with this mask */
  start_thread(receive_second_signal, &id);
  await_count(&id, 1);
  const pid_t parent = getpid();
  CHILD(child) {
    await_state(parent, 'S');
    OK(kill(parent, SIGSTOP));
    await_state(parent, 'T');
    OK(syscall(SYS_tgkill, parent, parent, SIGUSR1));
    OK(kill(parent, SIGUSR2));
    OK(kill(parent, SIGCONT));
  }
  FAILS(sigsuspend(SIGNALS(0)), EINTR);
  EXPECT_EQ(receiver, id);
  EXPECT_EXIT(child, 0);
}

TEST(every_number_waits_while_blocked) {
  for (int signal = 1; signal <= SIGRTMAX; signal++) {
    if (signal == SIGKILL || signal == SIGSTOP || (signal > SIGSYS && signal < SIGRTMIN)) continue;
    count_signal(signal, 0);
    block(signal);
    OK(kill(getpid(), signal));
    OK(syscall(SYS_tkill, gettid(), signal));
    EXPECT(is_pending(signal) && deliveries[signal] == 0);
    unblock(signal);
    OK(kill(getpid(), signal));
    OK(syscall(SYS_tkill, gettid(), signal));
    EXPECT_EQ(deliveries[signal], 4);
    EXPECT(last_delivery.si_pid == getpid() && last_delivery.si_code == SI_TKILL);
  }
}

enum { ROUNDS = 2000 };

static void send_or_flip_mask(int index) {
  if (index == 0) block(SIGUSR1);
  for (int sent = 0; deliveries[SIGUSR1] < ROUNDS;) {
    if (index == 0 && deliveries[SIGUSR1] == sent && sent < ROUNDS) {
      OK(kill(getpid(), SIGUSR1));
      sent++;
    }
    if (index != 0) unblock(SIGUSR1), block(SIGUSR1);
    sched_yield();
  }
}

TEST(survives_changing_masks) {
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  run_threads(3, send_or_flip_mask);
  EXPECT_EQ(deliveries[SIGUSR1], ROUNDS);
}

static void* run_a_child(void* id) {
  CHILD(child) {}
  EXPECT_EXIT(child, 0);
  *(atomic_int*)id = child;
  sleep_for_ever();
}

TEST(blocked_sigchld_waits_for_any_thread) {
  atomic_int child = 0;
  siginfo_t info;
  block(SIGCHLD);
  start_thread(run_a_child, &child);
  await_count(&child, 1);
  EXPECT_EQ(sigtimedwait(SIGNALS(SIGCHLD), &info, DURATION(10 * SECOND)), SIGCHLD);
  EXPECT_EQ(info.si_pid, child);
}

static _Noreturn void* count_for_ever(void* counter) {
  for (;;) ++*(atomic_int*)counter;
}

TEST(every_thread_has_stopped_when_the_parent_hears) {
  atomic_int* counter = (atomic_int*)map_shared(PAGE);
  CHILD(child) {
    start_thread(count_for_ever, counter);
    count_for_ever(counter);
  }
  for (int round = 0; round < 5; round++) {
    await_count(counter, *counter + 1000);
    OK(kill(child, SIGSTOP));
    EXPECT_STOPPED(child, SIGSTOP);
    const int stopped_at = *counter;
    sleep_for(10 * MILLISECOND);
    EXPECT_EQ(*counter, stopped_at);
    OK(kill(child, SIGCONT));
  }
  kill_and_reap(child);
}

TEST(actions_part_ways_after_fork) {
  struct sigaction action;
  set_handler(SIGUSR1, note_receiver, SA_RESTART);
  IN_CHILD { set_handler(SIGUSR1, SIG_IGN, 0); }
  OK(sigaction(SIGUSR1, NULL, &action));
  EXPECT(action.sa_handler == note_receiver && action.sa_flags & SA_RESTART);

  struct ends changed = make_pipe(0);
  CHILD(child) {
    take(changed.reader, 1);
    OK(raise(SIGUSR1));
    EXPECT_EQ(receiver, getpid());
  }
  count_signal(SIGUSR1, 0);
  PUT(changed.writer, "x");
  EXPECT_EXIT(child, 0);
}

/* The handler and the flags change together, and each thread has a signal of its own. */
static void change_action_or_fork(int index) {
  static atomic_bool finished;
  struct sigaction action;
  for (int round = 0; index == 0 ? round < 50 : !finished; round++) {
    if (index != 0) {
      set_handler(SIGRTMIN + index, round % 2 ? note_receiver : SIG_IGN, round % 2 * SA_RESTART);
      OK(sigaction(SIGRTMIN + index, NULL, &action));
      EXPECT_EQ(action.sa_handler == note_receiver, round % 2);
      sched_yield();
      continue;
    }
    IN_CHILD {
      OK(sigaction(SIGRTMIN + 1, NULL, &action));
      const struct sigaction inherited = action;
      EXPECT_EQ(action.sa_handler == note_receiver, (action.sa_flags & SA_RESTART) != 0);
      sched_yield();
      OK(sigaction(SIGRTMIN + 1, NULL, &action));
      EXPECT(action.sa_handler == inherited.sa_handler);
    }
  }
  finished = true;
}

TEST(actions_change_during_forks) {
  set_handler(SIGRTMIN + 1, SIG_IGN, 0);
  run_threads(3, change_action_or_fork);
}

TEST(one_shot_handler_is_reset_only_where_it_ran) {
  count_signal(SIGUSR1, SA_RESETHAND);
  DIES_OF(SIGUSR1) {
    OK(raise(SIGUSR1));
    EXPECT_EQ(deliveries[SIGUSR1], 1);
    OK(raise(SIGUSR1));
  }
  OK(raise(SIGUSR1));
  EXPECT_EQ(deliveries[SIGUSR1], 1);
}

TEST(epoll_outlives_the_process_that_added_a_signalfd) {
  struct epoll_event event = {.events = EPOLLIN};
  int set = OK(epoll_create1(0));
  int signals = OK(signalfd(-1, SIGNALS(SIGUSR1), 0));
  IN_CHILD { OK(epoll_ctl(set, EPOLL_CTL_ADD, signals, &event)); }
  sleep_for(50 * MILLISECOND);
  EXPECT_EQ(epoll_wait(set, &event, 1, 0), 0);
  OK(epoll_ctl(set, EPOLL_CTL_DEL, signals, NULL));
}

TEST(parent_death_signal) {
  struct ends report = make_pipe(0);
  CHILD(parent) {
    CHILD(child) {
      block(SIGUSR1);
      OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
      PUT(report.writer, "ready");
      EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), NULL), SIGUSR1);
      PUT(report.writer, "told");
    }
    sleep_for_ever();
  }
  EXPECT_TEXT(take(report.reader, 5), "ready");
  kill_and_reap(parent);
  EXPECT_TEXT(take(report.reader, 5), "told");
}

TEST(pidfd) {
  siginfo_t info;
  CHILD(child) { sleep_for_ever(); }
  int fd = OK(syscall(SYS_pidfd_open, child, 0));
  EXPECT_EQ(ready_events(fd), 0);
  FAILS(syscall(SYS_pidfd_send_signal, STDIN_FILENO, 0, NULL, 0), EBADF);
  OK(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0));
  EXPECT_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
  OK(waitid(P_PIDFD, fd, &info, WEXITED));
  EXPECT_EQ(info.si_status, SIGTERM);
  FAILS(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0), ESRCH);
  FAILS(syscall(SYS_pidfd_open, child, 0), ESRCH);
}

/* Members that the signal misses outlive the gate, and exit. */
TEST(group_signal_reaches_children_being_forked) {
  atomic_int* forks = (atomic_int*)map_shared(PAGE);
  const int cpus = cpu_count();
  OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
  pin_to_cpu(0);
  for (int round = 0; round < 20; round++) {
    const int signal = round % 2 ? SIGKILL : SIGTERM;
    const struct ends gate = make_pipe(0);
    *forks = 0;
    CHILD(leader) {
      OK(setpgid(0, 0));
      OK(close(gate.writer));
      pin_to_cpu(cpus - 1);
      while ((*forks)++ < 6 && OK(syscall(SYS_fork)) != 0) continue;
      take(gate.reader, 1);
    }
    await_count(forks, 1 + round % 3);
    OK(kill(-leader, signal));
    OK(close(gate.reader));
    OK(close(gate.writer));
    for (int status; wait(&status) > 0;) EXPECT_EQ(status, signal);
  }
}

TEST(sigchld_is_there_once_wait_succeeds) {
  const int cpus = cpu_count();
  block(SIGCHLD);
  for (int round = 0; round < 20; round++) {
    CHILD(child) { pin_to_cpu(round % cpus); }
    while (OK(waitpid(child, NULL, WNOHANG)) == 0) OK(sched_yield());
    EXPECT_EQ(sigtimedwait(SIGNALS(SIGCHLD), NULL, DURATION(0)), SIGCHLD);
  }
}

TEST(ignored_sigchld_interrupts_nothing) {
  const int cpus = cpu_count();
  atomic_int* exits = (atomic_int*)map_shared(PAGE);
  for (int round = 0; round < 20; round++) {
    block(SIGCHLD);
    CHILD(child) {
      pin_to_cpu(round % cpus);
      (*exits)++;
    }
    await_count(exits, round + 1);
    unblock(SIGCHLD);
    FAILS(sigtimedwait(SIGNALS(SIGUSR1), NULL, DURATION(MILLISECOND)), EAGAIN);
    EXPECT_EXIT(child, 0);
  }
}

static void* expect_no_death_signal(void* unused) {
  int signal = -1;
  OK(prctl(PR_GET_PDEATHSIG, &signal));
  EXPECT_EQ(signal, 0);
  return unused;
}

static void* fork_a_mourner(void* unused) {
  (void)unused;
  atomic_int* ready = (atomic_int*)map_shared(PAGE);
  CHILD(child) {
    block(SIGUSR1);
    OK(prctl(PR_SET_PDEATHSIG, SIGUSR1));
    join_thread(start_thread(expect_no_death_signal, NULL));
    *ready = 1;
    siginfo_t info;
    EXPECT_EQ(sigwaitinfo(SIGNALS(SIGUSR1), &info), SIGUSR1);
    EXPECT_EQ(info.si_code, SI_USER);
    EXPECT_EQ(info.si_pid, getppid());
  }
  await_count(ready, 1);
  return (void*)(long)child;
}

TEST(parent_death_signal_is_between_threads) {
  const pid_t child = (pid_t)(long)join_thread(start_thread(fork_a_mourner, NULL));
  EXPECT_EXIT(child, 0);
}

TEST(real_time_signals_keep_their_order_by_number) {
  block(SIGRTMIN);
  block(SIGRTMIN + 1);
  for (int value = 0; value < 100; value++)
    OK(sigqueue(getpid(), SIGRTMIN + 1 - value % 2, (union sigval){.sival_int = value}));
  for (int count = 0; count < 100; count++) {
    siginfo_t info;
    EXPECT_EQ(sigwaitinfo(SIGNALS(SIGRTMIN, SIGRTMIN + 1), &info), SIGRTMIN + count / 50);
    EXPECT_EQ(info.si_int, count % 50 * 2 + (count < 50));
  }
  EXPECT(!is_pending(SIGRTMIN + 1));
}

TEST(pidfd_opens_again_through_proc) {
  CHILD(child) { sleep_for_ever(); }
  const int first = (int)OK(syscall(SYS_pidfd_open, child, 0));
  const int second = OK(open(FORMAT("/proc/self/fd/%d", first), O_RDONLY));
  OK(syscall(SYS_pidfd_send_signal, second, SIGTERM, NULL, 0));
  EXPECT_KILLED(child, SIGTERM);
}
