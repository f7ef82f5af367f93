/* Fault injection: a call is made again and again, and each time a later allocation fails in it. */
#ifndef USER_FUZZ_FAILURES_H
#define USER_FUZZ_FAILURES_H

#include "fuzz/interpret.h"
#include "fuzz/parse.h"

/* Gives the result of the first attempt that succeeds or that meets no failure. An attempt that
 * fails must blame memory and change nothing, and a count must be true; if not, the record gets a
 * complaint. */
long call_with_failures(const struct call* call, struct record* record);

#endif
