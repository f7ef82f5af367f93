/* A family of calls, with a model of what they do when made one at a time. */
#ifndef USER_RACE_SUBJECT_H
#define USER_RACE_SUBJECT_H

#include <stdbool.h>
#include <stddef.h>

enum { PAGE = 4096, PLACES = 4 };

struct call {
  int kind;
  int first, second; /* places: names, pages or descriptors */
  int value;         /* from 1 to 255, and different for each call of a history */
  long result;       /* or minus an error or signal number */
  long began, ended; /* on a clock that all threads share */
};

/* All zero at the start of a history. */
struct state {
  long at[PLACES];
  long extra[PLACES];
};

/* Most calls take effect at one instant. One that takes two may keep a word between them. */
struct progress {
  bool half_done;
  long kept;
};

struct subject {
  const char* name;
  const char* const* kinds; /* ends with null; the first only looks at one place */
  void (*start)(void);
  /* Puts things as a zero state says, between histories. */
  void (*reset)(void);
  long (*perform)(const struct call* call);
  /* Returns what the call should give, unless it sets `half_done`. */
  long (*model)(struct state* state, const struct call* call, struct progress* progress);
  /* Each racer is a process, so what they share must come from shared_memory(). */
  bool in_processes;
  /* For calls that are slow: it runs one history for this many that are asked for. */
  int cost;
};

extern const struct subject names, contents, memory, descriptors;
extern const struct subject record_locks, pi_locks, groups, clocks, barriers;

/* With --plant, `names` renames in two steps. */
extern bool planted;

/* A call's result, or minus its error. */
long outcome(long result);
void* shared_memory(size_t size);
/* The byte, or minus the signal. Stores `value` first unless it is zero. */
long touch(char* address, int value);

#endif
