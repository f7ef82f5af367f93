/* Errors, and conveniences for GLib's containers, for the plugin and the replay program. */
#ifndef MTRACE_SUPPORT_H
#define MTRACE_SUPPORT_H

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_CORES = 256, LINE_SIZE = 64, PAGE_SIZE = 4096 };

_Noreturn void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

#define ARRAY_OF(type) g_array_new(FALSE, FALSE, sizeof(type))

/* One key for two values. */
uint64_t hash_pair(uint64_t first, uint64_t second);

/* A map from integers to values that it owns. */
GHashTable* table_new(void);

static inline void* table_find(GHashTable* table, uint64_t key) {
  return g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
}

/* Returns the value of `key`, which starts as `size` zeroed bytes. */
void* table_obtain(GHashTable* table, uint64_t key, size_t size);

#endif
