/* What a comparison sees of each call. The machine's clock counts instructions and skips the time
 * for which it is idle, so a sleep is cheap, and ends only after all other work is done. */
#ifndef USER_FUZZ_OUTCOMES_H
#define USER_FUZZ_OUTCOMES_H

#include "fuzz/interpret.h"
#include "fuzz/parse.h"

/* For a signal handler. */
void note_signal(int signal);

/* Sleeps until other processes have blocked and short timers have expired. */
void settle(void);

/* Whether the answer is an accident of how Linux builds that kind of descriptor. */
bool is_left_out(const struct call* call);

/* These two surround a call. The second takes its output, and leaves the buffers clear. */
void begin_outcome(const struct call* call);
void end_outcome(const struct call* call, long result, struct outcome* outcome);

/* `outcomes.py` reads this. */
void print_outcome(const struct outcome* outcome, bool with_output);

#endif
