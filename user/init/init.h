#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <stdio.h>

/* Reports errno and powers off. */
_Noreturn void fail(const char* what);

/* Replaces this process, or ends it with the status that a shell would give. */
_Noreturn void execute(const char* program, char* const arguments[]);

/* Runs the command in the file, each of whose words ends in a NUL, and sends its output and exit
 * status to the host. */
void run_job(FILE* job);

#endif
