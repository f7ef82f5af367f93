/* What some threads did, and whether any order of their calls explains it. */
#ifndef USER_RACE_HISTORY_H
#define USER_RACE_HISTORY_H

#include "race/subject.h"

enum { MAX_THREADS = 4, CALLS = PLACES };

/* A row of calls that prepare, one for each thread, and one that looks at every place. */
struct history {
  const struct subject* subject;
  int row_count;
  struct call rows[MAX_THREADS + 2][CALLS];
};

/* Linearizability (Herlihy and Wing, 1990): each call takes effect between its start and its end.
 */
bool is_explained(const struct history* history);
bool has_overlap(const struct history* history);
void print_history(const struct history* history);

#endif
