/* One call of a test. It is decoded beforehand, so that only the call itself is traced. */
#ifndef USER_COMMUTER_CALL_H
#define USER_COMMUTER_CALL_H

#include <spawn.h>
#include <sys/stat.h>

#include "script.h"
#include "structure.h"

enum { OUTCOME_SIZE = 64, MAX_ARGUMENTS = 6, MAX_STRUCTURES = 2 };

struct call {
  char* buffer; /* of LARGEST_TRANSFER bytes */
  struct stat status;
  int pair[2];
  posix_spawn_file_actions_t actions;
  enum { NOTHING, BUFFER, STATUS, PAIR } output;
  const struct operation* operation;
  long arguments[MAX_ARGUMENTS];
  struct structure structures[MAX_STRUCTURES];
  int structure_count;
  long result; /* an error number, negated, on failure */
  int signal;
};

void catch_faults(void);

/* The step's words are the call's name and arguments. */
void prepare_call(struct call* call, const struct step* step);

/* Takes the page faults that the call would otherwise take for its own code and stack. */
void touch_code_and_stack(const struct step* step);

void make_call(struct call* call);

/* For the set-up, so it exits on failure. Returns the call's first output, or else its result. */
long make_untraced_call(struct call* call);

/* Writes the result as the test generator spells it. */
void describe_outcome(const struct call* call, char text[OUTCOME_SIZE]);

#endif
