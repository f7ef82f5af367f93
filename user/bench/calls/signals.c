/* Sending, blocking and handling signals. */
#include <signal.h>

#include "bench/calls/calls.h"

static volatile sig_atomic_t handled;
static char* guarded_page;

static void note_signal(int signal) { handled = signal; }

static void handle_signal(int signal, void (*handler)(int)) {
  MUST(sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL));
}

static void expect_handled(void) {
  if (!handled) errx(EXIT_FAILURE, "a signal was not handled");
  handled = 0;
}

void handle_user_signal(struct worker* self) {
  self->fds[0] = getpid();
  handle_signal(SIGUSR1, note_signal);
}

static void call_sigaction(struct worker* self) {
  (void)self;
  handle_signal(SIGUSR1, note_signal);
}

void signal_own_process(struct worker* self) {
  MUST(kill(self->fds[0], SIGUSR1));
  expect_handled();
}

static void call_raise(struct worker* self) {
  (void)self;
  MUST(raise(SIGUSR1));
  expect_handled();
}

static void probe_process(struct worker* self) { MUST(kill(self->fds[0], 0)); }

/* Makes `state` the set that it blocks. */
static void block_signal(struct worker* self) {
  sigset_t* set = self->state = map_memory(NULL, sizeof *set, READ_WRITE);
  MUST(sigaddset(set, SIGRTMIN));
  MUST(sigprocmask(SIG_BLOCK, set, NULL));
  self->fds[0] = getpid();
}

static void call_sigprocmask(struct worker* self) {
  sigset_t old;
  MUST(sigprocmask(SIG_UNBLOCK, self->state, &old));
  MUST(sigprocmask(SIG_SETMASK, &old, NULL));
}

static void take_signal(struct worker* self) {
  siginfo_t information;
  while (sigwaitinfo(self->state, &information) < 0) {
    if (errno != EINTR) err(EXIT_FAILURE, "sigwaitinfo");
  }
}

static void send_and_take(struct worker* self) {
  MUST(kill(self->fds[0], SIGRTMIN));
  take_signal(self);
}

static void start_signal_echo(struct worker* self) {
  block_signal(self);
  pid_t child = MUST(fork());
  while (child == 0) {
    take_signal(self);
    MUST(kill(self->fds[0], SIGRTMIN));
  }
  self->fds[0] = child;
}

static void open_guarded_page(int signal) {
  note_signal(signal);
  MUST(mprotect(guarded_page, PAGE_BYTES, READ_WRITE));
}

static void guard_page(struct worker* self) {
  (void)self;
  guarded_page = map_memory(NULL, PAGE_BYTES, READ_WRITE);
  handle_signal(SIGSEGV, open_guarded_page);
}

static void hit_guard(struct worker* self) {
  (void)self;
  MUST(mprotect(guarded_page, PAGE_BYTES, PROT_READ));
  touch(guarded_page);
  expect_handled();
}

const struct mode signal_modes[] = {
    {"sigaction", "sigaction", .operate = call_sigaction},
    {"sigprocmask", "sigprocmask, there and back", .prepare = block_signal,
     .operate = call_sigprocmask},
    {"kill-probe", "kill, with no signal", .prepare = handle_user_signal, .operate = probe_process},
    {"kill", "kill + a handler", .prepare = handle_user_signal, .operate = signal_own_process},
    {"raise", "raise + a handler", .prepare = handle_user_signal, .operate = call_raise},
    {"sigwait", "kill + sigwaitinfo", .prepare = block_signal, .operate = send_and_take},
    {"signal-echo", "a signal round trip between processes", .prepare = start_signal_echo,
     .operate = send_and_take},
    {"segv", "mprotect, fault, and mprotect in the handler", .prepare = guard_page,
     .operate = hit_guard},
    {0},
};
