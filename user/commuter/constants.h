/* The words of a script that stand for fixed numbers and addresses. */
#ifndef USER_COMMUTER_CONSTANTS_H
#define USER_COMMUTER_CONSTANTS_H

#include <stddef.h>

/* What this program is called when a test executes it. */
#define EXECUTED_NAME "executed"

/* HEAP: the end of the heap, as every test finds it. Set once, before the first. */
extern long heap_end;

long constant_named(const char* name, size_t length);

#endif
