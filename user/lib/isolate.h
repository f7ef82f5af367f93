/* Running a function where it can leave nothing behind. */
#ifndef USER_LIB_ISOLATE_H
#define USER_LIB_ISOLATE_H

enum { NO_TIME_LIMIT = 0, TIMED_OUT = -1 };

/* Runs `body` in a new process and process group, in a new directory under the current one.
 * Afterwards kills the group and removes the directory, also if this process is told to end.
 * Returns the wait status, or TIMED_OUT. */
int run_isolated(void (*body)(const void*), const void* argument, unsigned limit_seconds);

#endif
