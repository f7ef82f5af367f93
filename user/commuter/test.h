/* Runs one test, in processes of its own. */
#ifndef USER_COMMUTER_TEST_H
#define USER_COMMUTER_TEST_H

#include <stdatomic.h>

#include "call.h"
#include "script.h"

/* Memory that the test's processes share with each other and with their parent. */
struct stage {
  atomic_int progress;
  atomic_bool window_opened;
  char outcomes[MAX_STEPS][OUTCOME_SIZE]; /* by step, for calls and checks */
};

/* Forks the test and waits for it. Returns its wait status. */
int run_test(const struct script* to_run, struct stage* shared);

#endif
