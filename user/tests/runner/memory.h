/* Shorthand for memory. */
#ifndef USER_TESTS_RUNNER_MEMORY_H
#define USER_TESTS_RUNNER_MEMORY_H

#include <stddef.h>
#include <sys/mman.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define GIB (1L << 30)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define KERNEL_ADDRESS ((char*)0xffffffff81000000)
#define NON_CANONICAL_ADDRESS ((char*)0x8000000000000000)

/* These map zeroed memory for reading and writing. */
char* map_private(size_t size);
char* map_shared(size_t size);

/* Replaces whatever is at `address` with private zeros. */
void map_at(char* address, size_t size, int protection);

/* Maps the start of a file for reading and writing. `sharing` is MAP_SHARED or MAP_PRIVATE. */
char* map_file(int fd, size_t size, int sharing);

/* Touches this much of the stack. */
void use_stack(long size);

/* The start of a range in which nothing is mapped. */
char* free_range(size_t size);

/* One page of memory, with no access to the next. Gives the address of its last `size` bytes. */
char* before_hole(size_t size);

/* Accesses that the compiler cannot remove or merge. */
static inline char peek(const char* address) { return *(const volatile char*)address; }
static inline void poke(char* address, char value) { *(volatile char*)address = value; }

/* The signal that an access raises in this thread, or zero. A write leaves the value as it was. */
int read_fault(const char* address);
int write_fault(char* address);

#endif
