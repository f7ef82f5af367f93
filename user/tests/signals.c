/* Sending, masking, delivery and interrupted calls. */
#include <sys/signalfd.h>

#include "tests/test.h"

TEST(default_actions) {
  static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGKILL,
                              SIGUSR1, SIGALRM, SIGTERM, SIGSYS,  NSIG - 1};
  static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH};
  for (int index = 0; index < COUNT_OF(fatal); index++) {
    DIES_OF(fatal[index]) { raise(fatal[index]); }
  }
  for (int index = 0; index < COUNT_OF(harmless); index++) OK(raise(harmless[index]));
}

TEST(errors) {
  FAILS(kill(getpid(), NSIG), EINVAL);
  FAILS(kill(getpid(), -1), EINVAL);
  FAILS(kill(INT_MAX, SIGTERM), ESRCH);
  FAILS(signal(SIGKILL, SIG_IGN), EINVAL);
  FAILS(signal(SIGSTOP, SIG_IGN), EINVAL);
  FAILS(syscall(SYS_rt_sigaction, 0, NULL, NULL, 8), EINVAL);
  FAILS(syscall(SYS_rt_sigprocmask, 3, SIGNALS(SIGINT), NULL, 8), EINVAL);
  FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, SIGNALS(SIGINT), NULL, 4), EINVAL);
  block(SIGKILL);
  EXPECT(!is_blocked(SIGKILL));
}

TEST(handler_learns_the_sender) {
  count_signal(SIGUSR1, 0);
  OK(kill(getpid(), SIGUSR1));
  EXPECT_EQ(last_delivery.si_code, SI_USER);
  EXPECT_EQ(last_delivery.si_pid, getpid());
  OK(raise(SIGUSR1));
  EXPECT_EQ(last_delivery.si_code, SI_TKILL);
  OK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 17}));
  EXPECT_EQ(last_delivery.si_code, SI_QUEUE);
  EXPECT_EQ(last_delivery.si_value.sival_int, 17);
  EXPECT_EQ(deliveries[SIGUSR1], 3);
}

TEST(standard_signals_merge) {
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  raise(SIGUSR1);
  raise(SIGUSR1);
  EXPECT(is_pending(SIGUSR1));
  IN_CHILD { EXPECT(is_blocked(SIGUSR1) && !is_pending(SIGUSR1)); }
  EXPECT_EQ(deliveries[SIGUSR1], 0);
  unblock(SIGUSR1);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
}

TEST(real_time_signals_queue) {
  siginfo_t info;
  const sigset_t* both = SIGNALS(SIGRTMIN, SIGRTMIN + 1);
  OK(sigprocmask(SIG_BLOCK, both, NULL));
  for (int value = 0; value < 4; value++) {
    OK(sigqueue(getpid(), SIGRTMIN + (value < 2), (union sigval){.sival_int = value}));
  }
  for (int turn = 0; turn < 4; turn++) {
    EXPECT_EQ(sigwaitinfo(both, &info), SIGRTMIN + turn / 2);
    EXPECT_EQ(info.si_value.sival_int, (turn + 2) % 4);
  }
  EXPECT_TAKES(MILLISECOND, FAILS(sigtimedwait(both, &info, DURATION(MILLISECOND)), EAGAIN));
}

TEST(pending_signals_are_discarded) {
  OK(sigprocmask(SIG_BLOCK, SIGNALS(SIGUSR1, SIGTSTP, SIGCONT), NULL));
  raise(SIGUSR1);
  set_handler(SIGUSR1, SIG_IGN, 0);
  EXPECT(!is_pending(SIGUSR1));
  raise(SIGTSTP);
  raise(SIGCONT);
  EXPECT(!is_pending(SIGTSTP) && is_pending(SIGCONT));
  raise(SIGTSTP);
  EXPECT(is_pending(SIGTSTP) && !is_pending(SIGCONT));
}

static sigset_t mask_in_handler;

static void save_mask(int signal) {
  (void)signal;
  OK(sigprocmask(SIG_BLOCK, NULL, &mask_in_handler));
}

TEST(mask_during_handler) {
  const struct sigaction action = {.sa_handler = save_mask, .sa_mask = *SIGNALS(SIGUSR2)};
  OK(sigaction(SIGUSR1, &action, NULL));
  OK(kill(getpid(), SIGUSR1));
  EXPECT(sigismember(&mask_in_handler, SIGUSR1) && sigismember(&mask_in_handler, SIGUSR2));
  EXPECT(!is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
  set_handler(SIGUSR1, save_mask, SA_NODEFER | SA_RESETHAND);
  OK(kill(getpid(), SIGUSR1));
  EXPECT(!sigismember(&mask_in_handler, SIGUSR1));
  DIES_OF(SIGUSR1) { raise(SIGUSR1); }
}

TEST(sigsuspend_restores_the_mask) {
  count_signal(SIGUSR1, SA_RESTART);
  block(SIGUSR1);
  raise(SIGUSR1);
  FAILS(sigsuspend(SIGNALS(SIGUSR2)), EINTR);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
}

TEST(interrupted_calls) {
  CHILD(child) { sleep_for_ever(); }
  keep_interrupting(0);
  FAILS(read(make_pipe(0).reader, &(char){0}, 1), EINTR);
  FAILS(wait(NULL), EINTR);
  OK(mkfifo("fifo", 0600));
  FAILS(open("fifo", O_RDONLY), EINTR);
  keep_interrupting(SA_RESTART); /* which these calls ignore */
  FAILS(pause(), EINTR);
  FAILS(poll(NULL, 0, -1), EINTR);
  FAILS(nanosleep(DURATION(1000 * SECOND), NULL), EINTR);
  kill_and_reap(child);
}

TEST(restarted_calls) {
  struct ends pipe = make_pipe(0);
  CHILD(child) {
    sleep_for(60 * MILLISECOND);
    PUT(pipe.writer, "late");
    sleep_for(60 * MILLISECOND);
  }
  keep_interrupting(SA_RESTART);
  EXPECT_TEXT(take(pipe.reader, 10), "late");
  EXPECT_EQ(wait(NULL), child);
}

TEST(sleep_resumes_after_a_stop) {
  const long delay = 200 * MILLISECOND;
  CHILD(child) {
    EXPECT_TAKES(delay, OK(nanosleep(DURATION(delay), NULL)));
    EXPECT_TAKES(delay, OK(poll(NULL, 0, delay / MILLISECOND)));
  }
  int status;
  while (OK(waitpid(child, &status, WNOHANG)) == 0) {
    OK(kill(child, SIGSTOP));
    sleep_for(20 * MILLISECOND);
    OK(kill(child, SIGCONT));
    sleep_for(20 * MILLISECOND);
  }
  EXPECT_EQ(status, 0);
}

TEST(signalfd) {
  struct signalfd_siginfo info;
  block(SIGUSR1);
  int fd = OK(signalfd(-1, SIGNALS(SIGUSR1), SFD_NONBLOCK));
  FAILS(read(fd, &info, sizeof info), EAGAIN);
  CHILD(child) { OK(kill(getppid(), SIGUSR1)); }
  EXPECT_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
  FAILS(read(fd, &info, 1), EINVAL);
  EXPECT_EQ(read(fd, &info, sizeof info), sizeof info);
  EXPECT_EQ(info.ssi_signo, SIGUSR1);
  EXPECT_EQ(info.ssi_pid, child);
  EXPECT(!is_pending(SIGUSR1));
}
