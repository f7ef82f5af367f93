/* latencies PROBE [SIZE]: measures the machine that it runs on, for `abel calibrate`. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "calibrate/probes.h"
#include "lib/arguments.h"
#include "lib/clock.h"
#include "lib/cpus.h"
#include "lib/must.h"

static const struct probe {
  const char* name;
  void (*run)(void);
  void (*run_with_size)(long);
  bool needs_partner;
} probes[] = {
    {"core", .run = probe_core},
    {"instructions", .run = probe_instructions},
    {"transfers", .run = probe_transfers, .needs_partner = true},
    {"distance", .run = probe_distance, .needs_partner = true},
    {"wakes", .run = probe_wakes, .needs_partner = true},
    {"loads", .run_with_size = probe_loads},
    {"stream", .run_with_size = probe_stream},
    {"pages", .run_with_size = probe_pages},
};

static int by_value(const void* left, const void* right) {
  const double a = *(const double*)left;
  const double b = *(const double*)right;
  return (a > b) - (a < b);
}

double median_of(double* samples, int count) {
  qsort(samples, count, sizeof *samples, by_value);
  return samples[count / 2];
}

double median_seconds(void (*function)(void)) {
  enum { SAMPLES = 21 };
  double samples[SAMPLES];
  for (int index = 0; index < SAMPLES; index++) {
    const double start = monotonic_seconds();
    function();
    samples[index] = monotonic_seconds() - start;
  }
  return median_of(samples, SAMPLES);
}

void report(const char* name, double figure) { printf("%s %.6g\n", name, figure); }

int main(int argc, char** argv) {
  for (size_t index = 0; index < sizeof probes / sizeof *probes; index++) {
    const struct probe* probe = &probes[index];
    if (argc != (probe->run ? 2 : 3) || strcmp(argv[1], probe->name) != 0) continue;
    if (probe->needs_partner && cpu_count() < 2) errx(EXIT_FAILURE, "%s needs two CPUs", argv[1]);
    pin_to_cpu(0);
    if (probe->run) {
      probe->run();
    } else {
      probe->run_with_size(parse_size("SIZE", argv[2]));
    }
    return 0;
  }
  errx(EXIT_USAGE,
       "usage: latencies core | instructions | transfers | distance | wakes\n"
       "                          | loads BYTES | stream BYTES | pages COUNT");
}
