#include "variables.h"

#include <sched.h>
#include <stdatomic.h>

#include "lib/must.h"
#include "sharing.h"

static const struct script* script;
static atomic_long* results; /* by step */

void forget_results(const struct script* next) {
  script = next;
  if (!results) results = shared_memory(MAX_STEPS * sizeof *results);
  for (int i = 0; i < script->count; i++) results[i] = -1;
}

void set_result(const struct step* step, long result) { results[step - script->steps] = result; }

long result_of(const struct step* step) { return results[step - script->steps]; }

/* A call's label is not its own name, but that of the task which makes it. */
static bool is_variable(const struct step* step) {
  return has_verb(step, "let") || has_verb(step, "child");
}

long variable_named(const char* name) {
  FOR_EACH_STEP(step, script) {
    if (!is_variable(step) || !has_label(step, name)) continue;
    while (result_of(step) < 0) sched_yield();
    return result_of(step);
  }
  errx(EXIT_FAILURE, "unknown variable %s", name);
}

const char* variable_holding(long value) {
  FOR_EACH_STEP(step, script) {
    if (is_variable(step) && result_of(step) == value) return step->label;
  }
  return NULL;
}
