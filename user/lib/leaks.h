/* Checking that the kernel gives memory back. Only Abel's count of free memory is exact enough. */
#ifndef USER_LIB_LEAKS_H
#define USER_LIB_LEAKS_H

#include <stdbool.h>

/* Free memory, once deferred frees are done and caches are empty. Needs root. */
long free_kib(void);

/* Prints both figures, and says whether at least `start` KiB are free again. */
bool memory_returns_to(long start);

#endif
