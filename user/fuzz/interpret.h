/* Running one program, in a process that exists for nothing else. */
#ifndef USER_FUZZ_INTERPRET_H
#define USER_FUZZ_INTERPRET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_OUTCOMES = 1024, MAX_WORDS = 24, MAX_CHILDREN = 64 };

struct outcome {
  int line, index;  /* which call */
  int delay;        /* the lines that began before it returned */
  long result;      /* or minus the error number */
  uint64_t signals; /* those that were caught */
  bool lacking;     /* Abel refused it as something that it lacks */
  bool discarding;  /* Linux may have thrown input away */
  uint64_t digest;  /* of what it wrote */
  int word_count;
  struct word {
    int place;
    uint64_t value;
  } words[MAX_WORDS]; /* the start of that */
};

/* In memory that the supervisor shares. */
struct record {
  atomic_long calls;
  long failures;      /* allocations that failed on purpose */
  char complaint[80]; /* about what came of one */
  int line;           /* where the first process is */
  int child_count;
  int children[MAX_CHILDREN];
  atomic_int outcome_count;
  struct outcome outcomes[MAX_OUTCOMES];
};

struct program {
  const char* text; /* lines, and then an empty one */
  enum mode { EXPLORING, COMPARING, INJECTING } mode;
  bool shows_output;
  struct record* record;
};

static inline void mix(uint64_t* digest, uint64_t word) {
  *digest = (*digest + (*digest >> 32) + word) * 0x100000001b3;
}

struct call;
/* Gives the result, or minus the error number. */
long make_call(const struct call* call);

/* Maps the buffers of layout.h. Each program's process inherits them untouched. */
void prepare_buffers(void);

/* Takes a struct program. */
void interpret(const void* argument);

#endif
