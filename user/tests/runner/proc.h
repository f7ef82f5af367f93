/* Shorthand for reading /proc. */
#ifndef USER_TESTS_RUNNER_PROC_H
#define USER_TESTS_RUNNER_PROC_H

#include <stdio.h>

/* For a file that is too long for contents(). */
FILE* open_stream(const char* path);

/* The decimal number that follows the first `label` in a file. */
long number_after(const char* path, const char* label);

/* The number that is a file's word at `position`, counted from 1. */
long number_at(const char* path, int position);

/* A numeric field of a process's or thread's `stat` file, counted from 1 as proc(5) does. */
long stat_field(const char* path, int field);

#endif
