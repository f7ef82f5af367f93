/* Running one program, in a process that exists for nothing else. */
#ifndef USER_FUZZ_INTERPRET_H
#define USER_FUZZ_INTERPRET_H

#include <stdatomic.h>
#include <stdint.h>

enum { MAX_LINES = 256 };

/* In memory that the supervisor shares. */
struct record {
  atomic_long calls;
  long failures;      /* allocations that failed on purpose */
  char complaint[80]; /* about what came of one */
  int lines;          /* those that finished */
  struct outcome {
    long result;     /* of the line's last call, or minus the error number */
    uint16_t digest; /* of what that call wrote */
  } outcomes[MAX_LINES];
};

struct program {
  const char* text; /* lines, and then an empty one */
  enum mode { EXPLORING, COMPARING, INJECTING } mode;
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
