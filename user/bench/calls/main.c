/* What do single system calls cost? */
#include <string.h>

#include "bench/calls/calls.h"

enum { MAX_MODES = 256 };

static const struct mode* const families[] = {
    entry_modes,     lookup_modes,    name_modes,      data_modes,      descriptor_modes,
    stream_modes,    polling_modes,   fault_modes,     mapping_modes,   switch_modes,
    signal_modes,    thread_modes,    process_modes,   clock_modes,     growth_modes,
    watching_modes,  batch_modes,     placement_modes, real_time_modes, userfault_modes,
    debugging_modes, confining_modes,
};

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], EXIT_OPTION) == 0) _exit(EXIT_SUCCESS);

  static struct mode modes[MAX_MODES + 1];
  size_t count = 0;
  for (size_t family = 0; family < sizeof families / sizeof(void*); family++) {
    for (const struct mode* mode = families[family]; mode->name; mode++) {
      if (count == MAX_MODES) errx(EXIT_FAILURE, "over %d modes", MAX_MODES);
      modes[count++] = *mode;
    }
  }
  static const struct benchmark benchmark = {
      "callbench",
      "Repeats one system call, or the few that undo each other. Meant for one core.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
