/* racecheck: threads make a few calls at once, and a model must be able to explain the results. */
#include <abel/check.h>
#include <getopt.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/isolate.h"
#include "lib/must.h"
#include "race/history.h"

static const char usage[] =
    "Usage: racecheck [--histories N] [--seed N] [--plant] [SUBJECT]...\n"
    "Checks that concurrent calls are atomic. It needs root and two CPUs or more.\n"
    "The subjects are names, contents, memory, descriptors, record-locks, pi-locks, groups,\n"
    "clocks and barriers.\n"
    "\n"
    "  --histories N  how many for each subject, or fewer for a slow one (default: 1000)\n"
    "  --seed N       seed for the choice of calls (default: 1)\n"
    "  --plant        rename in two steps, which the check should notice";

static const struct subject* const subjects[] = {&names,       &contents,     &memory,
                                                 &descriptors, &record_locks, &pi_locks,
                                                 &groups,      &clocks,       &barriers};
enum { SUBJECT_COUNT = sizeof subjects / sizeof *subjects, DELAY_ODDS = 4, PATIENCE_SECONDS = 60 };

bool planted;
static long histories = 1000;
static unsigned seed = 1;

static struct {
  struct history history;
  atomic_long clock, arrivals;
}* shared;
static int threads;
static _Thread_local sigjmp_buf recovery;

long outcome(long result) { return result == -1 ? -errno : result; }

void* shared_memory(size_t size) {
  return (void*)MUST(
      (long)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static void recover(int signal) { siglongjmp(recovery, signal); }

long touch(char* address, int value) {
  int signal = sigsetjmp(recovery, false);
  if (signal) return -signal;
  if (value) atomic_store((atomic_uchar*)address, value);
  return value ?: atomic_load((atomic_uchar*)address);
}

static void meet(void) {
  long all_here = (shared->arrivals++ / threads + 1) * threads;
  while (shared->arrivals < all_here) {
    /* Their children need the CPUs too. */
    if (shared->history.subject->cost > 1) sched_yield();
    __builtin_ia32_pause();
  }
}

static void perform_row(int row) {
  for (struct call* call = shared->history.rows[row]; call < shared->history.rows[row] + CALLS;
       call++) {
    call->began = shared->clock++;
    call->result = shared->history.subject->perform(call);
    call->ended = shared->clock++;
  }
}

static void race(int thread) {
  meet();
  perform_row(1 + thread);
  meet();
}

static _Noreturn void* keep_racing(void* thread) {
  pin_to_cpu((int)(long)thread);
  for (;;) race((int)(long)thread);
}

static void start_racer(long number) {
  if (!shared->history.subject->in_processes) {
    MUST_BE_ZERO(pthread_create(&(pthread_t){0}, NULL, keep_racing, (void*)number));
  } else if (MUST(fork()) == 0) {
    keep_racing((void*)number);
  }
}

static void give_up(int signal) {
  (void)signal;
  dprintf(STDOUT_FILENO, "%s: a call has not returned\n", shared->history.subject->name);
  _exit(EXIT_FAILURE);
}

static void choose_calls(void) {
  int kinds = 1;
  while (shared->history.subject->kinds[kinds]) kinds++;
  /* Half the histories use two places, so that their calls meet more often. */
  int stride = 1 + rand_r(&seed) % 2;
  for (int index = 0; index < shared->history.row_count * CALLS; index++) {
    struct call* call = &shared->history.rows[index / CALLS][index % CALLS];
    *call = (struct call){.first = index % CALLS, .value = 1 + index};
    if (index / CALLS == shared->history.row_count - 1) continue;
    call->kind = rand_r(&seed) % kinds;
    call->first = rand_r(&seed) * (long)stride % PLACES;
    call->second = rand_r(&seed) * (long)stride % PLACES;
  }
}

static void check(const void* subject) {
  shared = shared_memory(sizeof *shared);
  shared->history = (struct history){.subject = subject, .row_count = threads + 2};
  const struct sigaction action = {.sa_handler = recover, .sa_flags = SA_NODEFER};
  MUST(sigaction(SIGSEGV, &action, NULL));
  MUST(sigaction(SIGBUS, &action, NULL));
  MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL));
  shared->history.subject->start();
  for (long thread = 1; thread < threads; thread++) start_racer(thread);
  pin_to_cpu(0);

  long overlapping = 0;
  const long wanted = (histories - 1) / shared->history.subject->cost + 1;
  for (long count = 0; count < wanted; count++) {
    alarm(PATIENCE_SECONDS);
    shared->history.subject->reset();
    choose_calls();
    shared->clock = 0;
    perform_row(0);
    race(0);
    perform_row(shared->history.row_count - 1);
    overlapping += has_overlap(&shared->history);
    if (is_explained(&shared->history)) continue;
    printf("%s: no order of these calls explains their results\n", shared->history.subject->name);
    print_history(&shared->history);
    exit(EXIT_FAILURE);
  }
  printf("%s: %ld histories explained, %ld with calls that overlap\n",
         shared->history.subject->name, wanted, overlapping);
}

static const struct subject* subject_called(const char* name) {
  for (int index = 0; index < SUBJECT_COUNT; index++) {
    if (strcmp(subjects[index]->name, name) == 0) return subjects[index];
  }
  errx(EXIT_USAGE, "there is no subject '%s'; see --help", name);
}

static void parse_options(int argc, char** argv) {
  static const struct option known[] = {{"histories", required_argument, NULL, 'n'},
                                        {"seed", required_argument, NULL, 's'},
                                        {"plant", no_argument, NULL, 'p'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
    switch (option) {
      case 'n': histories = parse_count("--histories", optarg, INT_MAX); break;
      case 's': seed = parse_count("--seed", optarg, INT_MAX); break;
      case 'p': planted = true; break;
      case 'h': puts(usage); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "see --help");
    }
  }
}

int main(int argc, char** argv) {
  parse_options(argc, argv);
  threads = MIN(cpu_count(), MAX_THREADS);
  if (threads < 2) errx(EXIT_USAGE, "there can be no race on one CPU");
  for (int index = optind; index < argc; index++) subject_called(argv[index]);

  /* Only the sanitized kernel has this call. */
  syscall(ABEL_SYS_check, ABEL_CHECK_DELAY, DELAY_ODDS);
  bool failed = false;
  for (int index = 0; index < (argc - optind ?: SUBJECT_COUNT); index++) {
    const struct subject* subject =
        optind < argc ? subject_called(argv[optind + index]) : subjects[index];
    failed |= run_isolated(check, subject, 0) != 0;
  }
  syscall(ABEL_SYS_check, ABEL_CHECK_DELAY, 0);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
