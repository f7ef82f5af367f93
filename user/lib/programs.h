/* Finding and running other programs. */
#ifndef USER_LIB_PROGRAMS_H
#define USER_LIB_PROGRAMS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

void find_own_program(char path[PATH_MAX]);

/* Finds the program `name` in the directory of the running one, or exits. */
void find_sibling_program(char path[PATH_MAX], const char* name);

/* Runs `command` in place of this program, or exits with the status that a shell would give. */
_Noreturn void execute_or_exit(char** command);

/* Waits for a child and says whether it exited with status zero. */
bool child_succeeds(pid_t child);

#endif
