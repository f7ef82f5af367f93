/* Shorthand for capabilities, and for programs that have privileges of their own. */
#ifndef USER_TESTS_RUNNER_PRIVILEGES_H
#define USER_TESTS_RUNNER_PRIVILEGES_H

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/types.h>

#define CAP(name) (1L << CAP_##name)
#define ALL_CAPABILITIES ((2L << CAP_LAST_CAP) - 1)

struct capabilities {
  long effective, permitted, inheritable;
};
struct capabilities own_capabilities(void);
/* As capset. */
int set_capabilities(long effective, long permitted, long inheritable);

/* Like become(), but it keeps these capabilities, effective and permitted. */
void become_with(uid_t user, long capabilities);

/* Makes a copy of the tests' own program, which can run any PROGRAM. */
void copy_program(const char* path, uid_t owner, mode_t mode);

#endif
