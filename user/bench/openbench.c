/* Does allocating descriptors scale? Section 7.2 of the paper. */
#include "bench/steps.h"

static void with_any_fd(struct worker* self) { open_and_close(self->name, O_ANYFD); }

static void with_lowest_fd(struct worker* self) { open_and_close(self->name, 0); }

static const struct mode modes[] = {
    {"anyfd", "open with O_ANYFD", .prepare = create_own_file, .operate = with_any_fd},
    {"lowest", "open returns the lowest free descriptor", .prepare = create_own_file,
     .operate = with_lowest_fd},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "openbench",
      "Threads of one process open and close their own files. An operation is both calls.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
