#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("mtrace: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  _exit(EXIT_FAILURE); /* QEMU's exit handlers must not run inside translated code. */
}

/* The finaliser of MurmurHash3. */
static uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 33) * 0xff51afd7ed558ccd;
  value = (value ^ value >> 33) * 0xc4ceb9fe1a85ec53;
  return value ^ value >> 33;
}

uint64_t hash_pair(uint64_t first, uint64_t second) { return scramble(first) ^ second; }

GHashTable* table_new(void) { return g_hash_table_new_full(NULL, NULL, NULL, g_free); }

void* table_obtain(GHashTable* table, uint64_t key, size_t size) {
  void* value = table_find(table, key);
  if (!value) g_hash_table_insert(table, GSIZE_TO_POINTER(key), value = g_malloc0(size));
  return value;
}
