/* Shorthand for mounts. A test takes off what it has mounted, or its directory cannot be removed.
 */
#ifndef USER_TESTS_RUNNER_MOUNTS_H
#define USER_TESTS_RUNNER_MOUNTS_H

#include <sys/mount.h>
#include <sys/statfs.h>

#include "tests/runner/check.h"

/* Makes the directory if need be, and mounts a new tmpfs on it. */
void mount_tmpfs(const char* path, unsigned long flags, const char* options);

/* Makes a new tmpfs the working directory. It is detached, and so goes when the test ends. */
void enter_new_tmpfs(void);

#define BIND(source, target, flags) mount(source, target, NULL, MS_BIND | (flags), NULL)
#define REMOUNT(path, flags, options) mount(NULL, path, NULL, MS_REMOUNT | (flags), options)

#define STATFS(path)               \
  ({                               \
    struct statfs its_status;      \
    OK(statfs(path, &its_status)); \
    its_status;                    \
  })

/* The working directory, followed by a slash and `name`. It lasts until the next call. */
const char* absolute(const char* name);

/* The last line of /proc/self/mountinfo about this directory, from the root's field on, or "". */
const char* mount_details(const char* name);

#endif
