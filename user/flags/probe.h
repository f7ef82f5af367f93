/* Trying one flag, option or request. scripts/flags.py supplies the values and judges the answers.
 */
#ifndef USER_FLAGS_PROBE_H
#define USER_FLAGS_PROBE_H

#include <sys/syscall.h>
#include <unistd.h>

#include "lib/must.h"

struct family {
  const char* id;
  long (*probe)(long x);
};

/* Declares a family, and begins the function that tries its member `x`. The function has a process
 * and a directory to itself, must not wait, and returns -1 and sets errno if `x` is refused.
 *
 * The strings are for scripts/flags.py. `title` starts with the calls that take the family. Its
 * members are the constants of `headers` that the regular expression `names` matches. */
#define FAMILY(id, title, headers, names)                                               \
  static long probe_##id(long x);                                                       \
  __attribute__((used, section("families"))) static const struct family family_##id = { \
      #id, probe_##id};                                                                 \
  static long probe_##id(long x)

/* Makes a call with no help from the C library. Arguments that are left out are zero. */
#define CALL(name, ...) CALL_WITH(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define CALL_WITH(number, a, b, c, d, e, f, ...) \
  syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

enum { PAGE = 4096 };

/* Zeros, with room for any structure that a call reads or writes. */
extern int buffer[PAGE];

/* Makes "file", of two pages, and opens it. */
int new_file(void);

#endif
