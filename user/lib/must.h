/* For calls whose failure ends the program with a message. */
#ifndef USER_LIB_MUST_H
#define USER_LIB_MUST_H

#include <err.h>
#include <errno.h>
#include <stdlib.h>

/* For a call that returns a negative number and sets errno. Gives the call's result. */
#define MUST(call)                                       \
  ({                                                     \
    __auto_type must_result = (call);                    \
    if (must_result < 0) err(EXIT_FAILURE, "%s", #call); \
    must_result;                                         \
  })

/* For a call that returns an error number, as posix_spawn and pthread_create do. */
#define MUST_BE_ZERO(call)            \
  ({                                  \
    int must_error = (call);          \
    if (must_error != 0) {            \
      errno = must_error;             \
      err(EXIT_FAILURE, "%s", #call); \
    }                                 \
  })

/* For a read or write that has to move exactly `size` bytes. */
#define MUST_MOVE(call, size)                                                        \
  ({                                                                                 \
    if (MUST(call) != (long)(size)) errx(EXIT_FAILURE, "%s: short transfer", #call); \
  })

#endif
