/* The results of a test's steps, which all its processes see. $NAME is that of the step NAME:. */
#ifndef USER_COMMUTER_VARIABLES_H
#define USER_COMMUTER_VARIABLES_H

#include "script.h"

/* Before each test is forked. */
void forget_results(const struct script* next);

void set_result(const struct step* step, long result);

/* Negative if the step failed, or has not been made. */
long result_of(const struct step* step);

/* Waits until the step has been made, perhaps by another thread. */
long variable_named(const char* name);

/* Null if there is none. */
const char* variable_holding(long value);

#endif
