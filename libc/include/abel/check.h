/* System calls for tests. */
#ifndef ABEL_CHECK_H
#define ABEL_CHECK_H

/* (const char *name): runs a test of kernel/debug/self_test.cc, for root. Returns zero, or else the
 * line of the expectation that failed. */
#define ABEL_SYS_self_test 1085

/* (): the number of requests that the kernel has refused as unimplemented, since it started. */
#define ABEL_SYS_refusals 1086

/* Steers the checkers. Only the sanitized kernel has it. */
#define ABEL_SYS_check 1087 /* (int request, ...) */

/* (long n, int call): the nth allocation fails in this thread's next call of that number. */
#define ABEL_CHECK_FAIL 1
/* (): returns 1 if that call got as far as its nth allocation, and otherwise 0. */
#define ABEL_CHECK_FAILED 2
/* (int kind, struct abel_census *): describes one kind of object. ENOENT past the last. */
#define ABEL_CHECK_CENSUS 3
/* (unsigned odds): cores pause at one in so many locks, allocations and frees; 0 for none. */
#define ABEL_CHECK_DELAY 4
/* (const char *name): commits one of the mistakes of kernel/check/planted.cc. */
#define ABEL_CHECK_PLANT 5

struct abel_census {
  long live;
  char type[120];
};

#endif
