/* Checking that the kernel gives memory back. Only Abel's count of free memory is exact enough.
 * The sanitized kernel also counts its objects by type. These functions need root. */
#ifndef USER_LIB_LEAKS_H
#define USER_LIB_LEAKS_H

#include <stdbool.h>

/* Free memory, once deferred frees are done and caches are empty. */
long free_kib(void);

/* Runs `body` as run_isolated() does. Says whether it succeeded, and whether the kernel then holds
 * no more than before. Prints free memory, and each type of which there are more objects. */
bool succeeds_without_leak(void (*body)(const void*), const void* argument);

#endif
