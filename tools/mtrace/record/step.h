/* A site, with what record mode has learnt about it. */
#ifndef MTRACE_RECORD_STEP_H
#define MTRACE_RECORD_STEP_H

#include <stdio.h>

#include "../site.h"

enum action {
  ACTION_OTHER,
  ACTION_SET,   /* xchg, bts or `or` */
  ACTION_CLEAR, /* btr or `and` */
  ACTION_SWAP,  /* cmpxchg */
  ACTION_ADD,   /* xadd */
  ACTION_CALL,
  ACTION_FLUSH_PAGE,
  ACTION_FLUSH_TLB,
};

struct step {
  const struct site* site;
  enum action action;
  uint32_t number; /* in the report's list, or zero until an event needs one */

  /* Whether it takes locks. */
  bool counts;       /* it has changed a word other than by setting bits, so it does not */
  bool was_released; /* it does */
  unsigned attempts;
};

struct step* step_of(const struct site* site);

/* For an event. Zero stands for NULL, and for all that there is no room for. */
uint32_t number_of(struct step* step);

/* Prints the member "sites": the address and code that each number stands for. */
void report_steps(FILE* output);

#endif
