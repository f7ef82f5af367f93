/* guesttest: chooses tests, runs each in isolation and reports. */
#include <fnmatch.h>
#include <getopt.h>

#include "lib/arguments.h"
#include "lib/isolate.h"
#include "lib/leaks.h"
#include "lib/must.h"
#include "lib/programs.h"
#include "tests/test.h"

static const char usage[] =
    "Usage: guesttest [OPTION]... [PATTERN]...\n"
    "Tests standard behaviour, the same on Abel and on Linux. Run it as root.\n"
    "A pattern is a family (pipes), a test (pipes.end_of_file) or a wildcard ('stress_*').\n"
    "\n"
    "  --list          print the names of the tests\n"
    "  --skip PATTERN  leave these tests out; may be repeated\n"
    "  --seed N        seed for the random tests (default: 1)\n"
    "  --timeout N     seconds that each test may take (default: 60)\n"
    "  --check-memory  fail unless free memory ends where it started (Abel only)\n"
    "  --help          print this";

enum { MAX_TIMEOUT = 86400, INHERITED_FDS = 1024 };

extern const struct test *__start_tests[], *__stop_tests[];
extern const struct program *__start_programs[], *__stop_programs[];

char own_program[PATH_MAX];
unsigned test_seed = 1;

static unsigned timeout_seconds = 60;
static bool only_list;
static bool check_memory;

/* The chosen tests are the first `chosen_count`. */
static const struct test** const tests = __start_tests;
static int chosen_count;

static const char* family_of(const struct test* test, char buffer[FORMAT_SIZE]) {
  return format_into(buffer, "%.*s", (int)strcspn(test->file, "."), test->file);
}

static const char* name_of(const struct test* test) {
  static char name[FORMAT_SIZE];
  return format_into(name, "%s.%s", family_of(test, (char[FORMAT_SIZE]){0}), test->name);
}

static bool matches(const struct test* test, const char* pattern) {
  return fnmatch(pattern, name_of(test), 0) == 0 ||
         fnmatch(pattern, family_of(test, (char[FORMAT_SIZE]){0}), 0) == 0;
}

static void swap_tests(int first, int second) {
  const struct test* saved = tests[first];
  tests[first] = tests[second];
  tests[second] = saved;
}

static void set_chosen(const char* pattern, bool chosen) {
  int count = (int)(__stop_tests - __start_tests);
  bool known = false;
  for (int index = 0; index < count; index++) known |= matches(tests[index], pattern);
  if (!known) errx(EXIT_USAGE, "no test matches '%s'; see --list", pattern);
  if (chosen) {
    for (int index = chosen_count; index < count; index++) {
      if (matches(tests[index], pattern)) swap_tests(index, chosen_count++);
    }
  } else {
    for (int index = chosen_count - 1; index >= 0; index--) {
      if (matches(tests[index], pattern)) swap_tests(index, --chosen_count);
    }
  }
}

static int in_source_order(const void* left, const void* right) {
  const struct test* first = *(const struct test* const*)left;
  const struct test* second = *(const struct test* const*)right;
  return strcmp(first->file, second->file) ?: first->line - second->line;
}

static void parse_options(int argc, char** argv) {
  static const struct option known[] = {
      {"list", no_argument, NULL, 'l'},
      {"skip", required_argument, NULL, 'x'},
      {"seed", required_argument, NULL, 's'},
      {"timeout", required_argument, NULL, 't'},
      {"check-memory", no_argument, NULL, 'm'},
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  const char* skipped[argc];
  int skipped_count = 0;
  for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
    switch (option) {
      case 'l': only_list = true; break;
      case 'x': skipped[skipped_count++] = optarg; break;
      case 's': test_seed = parse_count("--seed", optarg, INT_MAX); break;
      case 't': timeout_seconds = parse_count("--timeout", optarg, MAX_TIMEOUT); break;
      case 'm': check_memory = true; break;
      case 'h': puts(usage); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "see --help");
    }
  }
  if (optind == argc) set_chosen("*", true);
  for (int index = optind; index < argc; index++) set_chosen(argv[index], true);
  for (int index = 0; index < skipped_count; index++) set_chosen(skipped[index], false);
  qsort(tests, chosen_count, sizeof(const struct test*), in_source_order);
}

static int run_program(char** words) {
  for (const struct program** program = __start_programs; program < __stop_programs; program++) {
    if (strcmp((*program)->name, words[0]) != 0) continue;
    (*program)->run(words + 1);
    return EXIT_SUCCESS;
  }
  errx(EXIT_USAGE, "there is no program '%s'", words[0]);
}

/* Undoes whatever the caller's shell may have set. */
static void enter_known_state(void) {
  if (geteuid() != 0) errx(EXIT_USAGE, "the tests change users, so they must start as root");
  umask(022);
  set_limit(RLIMIT_CORE, 0);
  for (int fd = STDERR_FILENO + 1; fd < INHERITED_FDS; fd++) close(fd);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  MUST(sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL));
  cpu_count();
}

static void enter_test(const void* test) {
  test_process = getpid();
  MUST(chmod(".", 0777));
  ((const struct test*)test)->run();
}

static bool passes(const struct test* test) {
  /* The name goes first, so that it is on the screen if the kernel dies. */
  printf("%s ... ", name_of(test));
  int status = run_isolated(enter_test, test, timeout_seconds);
  if (status == 0) {
    puts("ok");
  } else if (status == TIMED_OUT) {
    printf("FAILED: still running after %u s\n", timeout_seconds);
  } else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
    printf("FAILED: %s\n", strsignal(WTERMSIG(status)));
  } else {
    puts("FAILED");
  }
  return status == 0;
}

static _Noreturn void run_chosen(const void* unused) {
  (void)unused;
  if (check_memory) MUST(chmod(".", 0755));
  int failures = 0;
  for (int index = 0; index < chosen_count; index++) failures += !passes(tests[index]);
  printf("%d passed, %d failed\n", chosen_count - failures, failures);
  exit(failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int main(int argc, char** argv) {
  find_own_program(own_program);
  if (argc > 2 && strcmp(argv[1], PROGRAM_OPTION) == 0) return run_program(argv + 2);
  parse_options(argc, argv);
  if (only_list) {
    for (int index = 0; index < chosen_count; index++) puts(name_of(tests[index]));
    return EXIT_SUCCESS;
  }

  enter_known_state();
  MUST(dup2(STDOUT_FILENO, STDERR_FILENO)); /* keeps each message beside its test's name */
  if (!check_memory) run_chosen(NULL);
  return succeeds_without_leak(run_chosen, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
