/* Reading a program. docs/fuzzing.md has the syntax; the host has already replaced each name by its
 * number, and each variable by its index. */
#ifndef USER_FUZZ_PARSE_H
#define USER_FUZZ_PARSE_H

#include <stdbool.h>

enum { MAX_ARGUMENTS = 6, MAX_TARGETS = 2, MAX_VARIABLES = 128 };

extern int variables[MAX_VARIABLES];

struct parser {
  const char* next;
  char* scratch;      /* where the next string or structure goes */
  char* free_scratch; /* or the next whose changes are not compared */
};

struct call {
  long number;
  long arguments[MAX_ARGUMENTS];
  int* targets[MAX_TARGETS];
  int target_count;
  int scratch_size;
  bool result_is_free; /* any success is as good as another */
};

/* Passes over `word` if it comes next. */
bool accept_word(struct parser* parser, const char* word);

/* Reads up to the next `;`, `&` or end of line. */
struct call parse_call(struct parser* parser);
int* parse_variable(struct parser* parser);

#endif
