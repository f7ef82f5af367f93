/* Reading a program. docs/fuzzing.md has the syntax; the host has already replaced each name by its
 * number, and each variable by its index. */
#ifndef USER_FUZZ_PARSE_H
#define USER_FUZZ_PARSE_H

#include <stdbool.h>

enum { MAX_ARGUMENTS = 6, MAX_TARGETS = 2, MAX_VARIABLES = 64 };

extern int variables[MAX_VARIABLES];

struct parser {
  const char* next;
  char* scratch; /* where the next string or structure goes */
};

struct call {
  long number;
  long arguments[MAX_ARGUMENTS];
  int* targets[MAX_TARGETS];
  int target_count;
};

/* Passes over `word` if it comes next. */
bool accept_word(struct parser* parser, const char* word);

/* Reads up to the next `;`, `&` or end of line. */
struct call parse_call(struct parser* parser);
int* parse_variable(struct parser* parser);

#endif
