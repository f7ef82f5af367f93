/* Who used which physical cache line in this window. Conflict mode and sharing mode rest on it. */
#ifndef MTRACE_LINES_H
#define MTRACE_LINES_H

#include <glib.h>
#include <stdio.h>

#include "site.h"

/* All the loads, or all the stores, that one instruction made to one line on one core. */
struct use {
  struct use* next;
  const struct site* site;
  uint64_t address; /* of the line, as the first of them saw it */
  uint64_t label;
  uint64_t bytes; /* a bit for each byte of the line */
  uint64_t count;
  unsigned core;
  enum role context;
  bool write;
};

struct line {
  struct use* uses; /* in order of first appearance */
  struct use* last_use;
  bool written;
  bool several_cores;
};

/* Of struct line, in order of first use. */
extern GPtrArray* lines;

/* LINE_SIZE, or twice that to make each aligned pair one struct line. A use stays in its half. */
extern unsigned sharing_unit;

static inline bool is_contended(const struct line* line) {
  return line->written && line->several_cores;
}

/* For use in a memory callback, with that callback's arguments. */
void note_access(unsigned core, uint32_t info, uint64_t address, const struct site* site,
                 enum role context);

void forget_lines(void);

/* Prints a JSON array. Its address is that of the first of `bytes`. */
void print_use(FILE* output, const struct use* use, uint64_t bytes);

#endif
