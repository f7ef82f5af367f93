/* Errors, allocation and a hash table, for the plugin and the replay program. */
#ifndef MTRACE_SUPPORT_H
#define MTRACE_SUPPORT_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_CORES = 256, LINE_SIZE = 64, PAGE_SIZE = 4096 };

_Noreturn void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

/* Returns zeroed memory, or ends the process. */
void* allocate(size_t count, size_t size);

/* Returns `items`, moved if need be so that it has room for one more than `count` items.
 * The array must have started as NULL and grown only through this function. */
void* make_room(void* items, size_t count, size_t size);

/* One key for two values. */
uint64_t hash_pair(uint64_t first, uint64_t second);

/* A map from integers to pointers. All zeros is an empty one. */
struct table {
  struct table_slot {
    uint64_t key;
    void* value; /* NULL in a free slot */
  }* slots;
  size_t capacity;
  size_t count;
};

void* table_find(const struct table* table, uint64_t key);

/* Returns the value of `key`, which starts as `size` zeroed bytes. */
void* table_obtain(struct table* table, uint64_t key, size_t size);

/* Returns the next value, or NULL after the last. `*cursor` starts at zero. */
void* table_next(const struct table* table, size_t* cursor);

/* Frees the values and leaves the table empty. */
void table_clear(struct table* table);

#endif
