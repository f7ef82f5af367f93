/* A benchmark's command line and output. */
#include "bench/harness.h"

#include <abel.h>
#include <abel/marker.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "bench/window.h"
#include "lib/arguments.h"
#include "lib/clock.h"
#include "lib/cpus.h"
#include "lib/isolate.h"

enum { MAX_LIST = 1024, WARM_UP_DIVISOR = 4 };
static const long max_operations = 1000000000000;

struct options {
  struct own_option own; /* has no name if there is none */
  struct mode modes[MAX_LIST];
  int mode_count;
  int cores[MAX_LIST];
  int cores_count;
  struct length length;
  struct length warm_up;
  bool takes_turns;
  bool is_cold;
};

struct row {
  const char* benchmark;
  struct window window;
  bool has_clock;
};

static void print_help(const struct benchmark* benchmark, const struct own_option* own) {
  printf("Usage: %s [OPTION]...\n%s\n\nModes:\n", benchmark->name, benchmark->description);
  for (const struct mode* mode = benchmark->modes; mode->name; mode++) {
    printf("  %-18s%s", mode->name, mode->description);
    printf(mode->size ? " (N = %ld)\n" : "\n", mode->size);
  }
  puts("\nOptions:");
  if (own->name) puts(own->help);
  puts(
      "  --mode M[,M]...   modes to run (default: all); M:N sets N, as in pread:64K\n"
      "  --cores N[,N]...  numbers of cores (default: 1, 2, 4, ... and all)\n"
      "  --seconds S       length of each window (default: 1)\n"
      "  --operations N    instead of a time, N operations on each thread\n"
      "  --warmup S        seconds before each window (default: a quarter of the window)\n"
      "  --cold            no warm-up\n"
      "  --take-turns      let the next core run before each operation, for tracing\n"
      "  --list            print the names of the modes\n"
      "  --help            print this\n"
      "\nPrints CSV. Works in a temporary directory under the current one.");
}

static void print_modes(const struct benchmark* benchmark) {
  for (const struct mode* mode = benchmark->modes; mode->name; mode++) puts(mode->name);
}

/* The result is named as it was asked for, with its size. */
static struct mode parse_mode(const struct benchmark* benchmark, const char* text) {
  size_t length = strcspn(text, ":");
  for (const struct mode* known = benchmark->modes; known->name; known++) {
    if (strncmp(known->name, text, length) != 0 || known->name[length] != '\0') continue;
    struct mode mode = *known;
    mode.name = text;
    if (text[length] == '\0') return mode;
    if (!mode.size) errx(EXIT_USAGE, "--mode: %s takes no size", known->name);
    mode.size = parse_size("--mode", text + length + 1);
    return mode;
  }
  errx(EXIT_USAGE, "--mode: there is no mode '%s'; see --list", text);
}

static void parse_modes(struct options* options, const struct benchmark* benchmark, char* list) {
  for (const char* name; (name = strsep(&list, ","));) {
    if (options->mode_count == MAX_LIST) errx(EXIT_USAGE, "--mode: over %d modes", MAX_LIST);
    options->modes[options->mode_count++] = parse_mode(benchmark, name);
  }
}

static void parse_cores(struct options* options, char* list) {
  for (const char* text; (text = strsep(&list, ","));) {
    int cores = (int)parse_count("--cores", text, MAX_CORES);
    if (cores > cpu_count()) {
      errx(EXIT_USAGE, "--cores: %d is more than the %d available", cores, cpu_count());
    }
    if (options->cores_count == MAX_LIST) errx(EXIT_USAGE, "--cores: over %d numbers", MAX_LIST);
    options->cores[options->cores_count++] = cores;
  }
}

static void parse_options(struct options* options, const struct benchmark* benchmark, int argc,
                          char** argv) {
  const struct option known[] = {
      {"mode", required_argument, NULL, 'm'},
      {"cores", required_argument, NULL, 'c'},
      {"seconds", required_argument, NULL, 's'},
      {"operations", required_argument, NULL, 'o'},
      {"warmup", required_argument, NULL, 'w'},
      {"list", no_argument, NULL, 'l'},
      {"help", no_argument, NULL, 'h'},
      {"take-turns", no_argument, NULL, 't'},
      {"cold", no_argument, NULL, 'k'},
      {options->own.name, required_argument, NULL, 'b'},
      {0},
  };
  for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
    switch (option) {
      case 'm': parse_modes(options, benchmark, optarg); break;
      case 'c': parse_cores(options, optarg); break;
      case 's': options->length.seconds = parse_seconds("--seconds", optarg); break;
      case 'w': options->warm_up.seconds = parse_seconds("--warmup", optarg); break;
      case 'o':
        options->length.operations = parse_count("--operations", optarg, max_operations);
        break;
      case 't': options->takes_turns = true; break;
      case 'k': options->is_cold = true; break;
      case 'b':
        if (options->own.take) options->own.take(optarg);
        break;
      case 'l': print_modes(benchmark); exit(EXIT_SUCCESS);
      case 'h': print_help(benchmark, &options->own); exit(EXIT_SUCCESS);
      default: errx(EXIT_USAGE, "see --help");
    }
  }
  if (optind < argc) errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
  if (options->length.seconds > 0 && options->length.operations > 0) {
    errx(EXIT_USAGE, "give --seconds or --operations, not both");
  }
}

static void fill_in_defaults(struct options* options, const struct benchmark* benchmark) {
  if (options->mode_count == 0) {
    for (const struct mode* mode = benchmark->modes; mode->name; mode++) {
      if (!mode->needs_disk) options->modes[options->mode_count++] = *mode;
    }
  }
  if (options->cores_count == 0) {
    for (int cores = 1; cores < cpu_count(); cores *= 2) {
      options->cores[options->cores_count++] = cores;
    }
    options->cores[options->cores_count++] = cpu_count();
  }
  struct length* length = &options->length;
  if (length->operations == 0 && length->seconds == 0) length->seconds = 1;
  if (options->warm_up.seconds == 0) {
    options->warm_up.seconds = length->seconds / WARM_UP_DIVISOR;
    options->warm_up.operations = (length->operations + WARM_UP_DIVISOR - 1) / WARM_UP_DIVISOR;
  }
}

static void measure_row(const void* argument) {
  const struct row* row = argument;
  char name[ABEL_WINDOW_NAME_MAX];
  MUST(snprintf(name, sizeof name, "%s %s on %d core%s", row->benchmark, row->window.mode->name,
                row->window.cores, row->window.cores == 1 ? "" : "s"));
  abel_name_window(name);
  struct measurement result = measure(&row->window);
  printf("%s,%s,%d,%ld,", row->benchmark, row->window.mode->name, row->window.cores,
         result.operations);
  if (row->has_clock) {
    printf("%.6f,%.1f,", result.seconds, (double)result.operations / result.seconds);
  } else {
    printf("uncalibrated,uncalibrated,");
  }
  puts(abel_is_native() ? "abel" : "linux");
  MUST(fflush(stdout));
}

static void run_row(const struct row* row) {
  int status = run_isolated(measure_row, row, NO_TIME_LIMIT);
  if (status == 0) return;
  errx(EXIT_FAILURE, "mode %s with --cores %d: %s", row->window.mode->name, row->window.cores,
       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed");
}

int run_benchmark(const struct benchmark* benchmark, int argc, char** argv) {
  return run_benchmark_with(benchmark, &(struct own_option){0}, argc, argv);
}

int run_benchmark_with(const struct benchmark* benchmark, const struct own_option* option, int argc,
                       char** argv) {
  static struct options options;
  options.own = *option;
  parse_options(&options, benchmark, argc, argv);
  fill_in_defaults(&options, benchmark);
  bool has_clock = clock_is_calibrated();
  if (!has_clock) warnx("this machine's clock could not be calibrated, so no rate is reported");
  puts("benchmark,mode,cores,operations,seconds,ops_per_sec,kernel");
  for (int mode = 0; mode < options.mode_count; mode++) {
    for (int step = 0; step < options.cores_count; step++) {
      run_row(&(struct row){
          benchmark->name,
          {&options.modes[mode], options.cores[step], options.warm_up, options.length,
           options.takes_turns, options.is_cold},
          has_clock,
      });
    }
  }
  return EXIT_SUCCESS;
}
