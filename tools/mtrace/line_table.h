/* A value for each physical cache line, with memory only for the pages that are used. */
#ifndef MTRACE_LINE_TABLE_H
#define MTRACE_LINE_TABLE_H

#include "support.h"

enum { LINES_IN_PAGE = PAGE_SIZE / LINE_SIZE };

/* Starts as all zeros. */
struct line_table {
  char** pages;
  GPtrArray* allocated;
};

/* Returns the value of `line`, which starts as `size` zeroed bytes. */
static inline void* line_table_obtain(struct line_table* table, uint32_t line, size_t size) {
  if (!table->pages) {
    table->pages = g_new0(char*, UINT32_MAX / LINES_IN_PAGE + 1); /* the host maps it lazily */
    table->allocated = g_ptr_array_new_with_free_func(g_free);
  }
  char** page = &table->pages[line / LINES_IN_PAGE];
  if (!*page) g_ptr_array_add(table->allocated, *page = g_malloc0_n(LINES_IN_PAGE, size));
  return *page + line % LINES_IN_PAGE * size;
}

static inline void line_table_clear(struct line_table* table) {
  if (table->allocated) g_ptr_array_unref(table->allocated);
  g_free((void*)table->pages);
  *table = (struct line_table){0};
}

#endif
