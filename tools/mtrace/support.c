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

static void* checked(void* memory) {
  if (!memory) fail("out of memory");
  return memory;
}

void* allocate(size_t count, size_t size) { return checked(calloc(count ? count : 1, size)); }

void* make_room(void* items, size_t count, size_t size) {
  /* The capacity is the next power of two, so it need not be stored. */
  if (count & (count - 1)) return items;
  return checked(realloc(items, (count ? 2 * count : 1) * size));
}

/* The finaliser of MurmurHash3. */
static uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 33) * 0xff51afd7ed558ccd;
  value = (value ^ value >> 33) * 0xc4ceb9fe1a85ec53;
  return value ^ value >> 33;
}

uint64_t hash_pair(uint64_t first, uint64_t second) { return scramble(first) ^ second; }

static struct table_slot* probe(const struct table* table, uint64_t key) {
  for (size_t index = scramble(key);; index++) {
    struct table_slot* slot = &table->slots[index & (table->capacity - 1)];
    if (!slot->value || slot->key == key) return slot;
  }
}

static void grow(struct table* table) {
  const struct table old = *table;
  table->capacity = old.capacity ? 2 * old.capacity : 256;
  table->slots = allocate(table->capacity, sizeof *table->slots);
  for (size_t index = 0; index < old.capacity; index++) {
    if (old.slots[index].value) *probe(table, old.slots[index].key) = old.slots[index];
  }
  free(old.slots);
}

void* table_find(const struct table* table, uint64_t key) {
  return table->count ? probe(table, key)->value : NULL;
}

void* table_obtain(struct table* table, uint64_t key, size_t size) {
  if (2 * table->count >= table->capacity) grow(table);
  struct table_slot* slot = probe(table, key);
  if (!slot->value) {
    *slot = (struct table_slot){key, allocate(1, size)};
    table->count++;
  }
  return slot->value;
}

void* table_next(const struct table* table, size_t* cursor) {
  while (*cursor < table->capacity) {
    void* value = table->slots[(*cursor)++].value;
    if (value) return value;
  }
  return NULL;
}

void table_clear(struct table* table) {
  for (size_t index = 0; index < table->capacity; index++) free(table->slots[index].value);
  free(table->slots);
  *table = (struct table){0};
}
