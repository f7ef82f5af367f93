/* One call of a test. It is decoded beforehand, so that only the call itself is traced. */
#ifndef USER_COMMUTER_CALL_H
#define USER_COMMUTER_CALL_H

#include <spawn.h>
#include <sys/stat.h>

#include "script.h"

enum { OUTCOME_SIZE = 64 };

struct call {
  char* buffer; /* of LARGEST_TRANSFER bytes */
  struct stat status;
  int pair[2];
  posix_spawn_file_actions_t actions;
  enum { NOTHING, BUFFER, STATUS, PAIR } output;
  const struct operation* operation;
  long arguments[6];
  long result; /* an error number, negated, on failure */
  int signal;
};

void catch_faults(void);

/* The step's words are the call's name and arguments. */
void prepare_call(struct call* call, const struct step* step);

void make_call(struct call* call);

/* Writes the result as the test generator spells it. */
void describe_outcome(const struct call* call, char text[OUTCOME_SIZE]);

#endif
