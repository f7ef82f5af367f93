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

/* Returns as write does. */
long write_setting(const char* path, const char* value);

/* Runs the block that follows with a setting of /proc/sys changed. */
#define WITH_SETTING(path, value) WITH_SETTING_NUMBERED(__COUNTER__, path, value)
#define WITH_SETTING_NUMBERED(number, path, value) WITH_KEPT_SETTING(number, path, value)
#define WITH_KEPT_SETTING(number, setting, value)                                              \
  for (struct kept_setting kept_##number = change_setting(setting, value); kept_##number.path; \
       restore_setting(&kept_##number))
struct kept_setting {
  const char* path;
  char value[64];
};
struct kept_setting change_setting(const char* path, const char* value);
void restore_setting(struct kept_setting* kept);

#endif
