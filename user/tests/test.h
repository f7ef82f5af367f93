/* What a file of tests includes.
 *
 * A test runs as root in a process of its own, in an empty directory, with descriptors 0 to 2 open,
 * every signal at its default and a umask of 022. It need not clean up. It must pass on Linux, and
 * may assume that time passes but never that it passes quickly. */
#ifndef USER_TESTS_TEST_H
#define USER_TESTS_TEST_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/cpus.h"
#include "tests/runner/check.h"
#include "tests/runner/files.h"
#include "tests/runner/memory.h"
#include "tests/runner/registry.h"
#include "tests/runner/tasks.h"

#endif
