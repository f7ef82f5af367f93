/* Checking that the kernel gives memory back. Only Abel's count of free memory is exact enough.
 * The sanitized kernel also counts its objects by type. These functions need root. */
#ifndef USER_LIB_LEAKS_H
#define USER_LIB_LEAKS_H

#include <stdbool.h>

/* Free memory, once deferred frees are done and caches are empty. */
long free_kib(void);

/* Notes what the kernel holds at that point. */
void note_memory(void);

/* Says whether the kernel holds no more than that again. Prints free memory, and each type of which
 * there are more objects. */
bool memory_has_returned(void);

#endif
