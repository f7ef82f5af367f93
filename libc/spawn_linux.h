#ifndef LIBC_SPAWN_LINUX_H
#define LIBC_SPAWN_LINUX_H

#include <abel/abi.h>

/* Does what ABEL_SYS_spawn does, with Linux's calls. Returns the pid or a negative error number. */
long abel_spawn_on_linux(const struct abel_spawn* request);

#endif
