#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <stdio.h>

#include "frame.h"

/* Reports errno and powers off. */
_Noreturn void fail(const char* what);

/* Replaces this process, or ends it with the status that a shell would give. */
_Noreturn void execute(const char* program, char* const arguments[]);

void load_modules(void);

/* Runs the command in the file, each of whose words ends in a NUL, and returns its exit status.
 * Its standard output goes to the host on `output`, and its standard error on CHANNEL_STDERR. */
unsigned char run_job(FILE* job, enum channel output);

#endif
