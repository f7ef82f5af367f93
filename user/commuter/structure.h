/* An argument that points to a structure, written as in [ short:F_WRLCK short long? skip:8 ].
 *
 * A field is char, short, int, long or port, and is aligned as in C. It is zero unless a value
 * follows. With ? in place of the colon it is also an output, and is shown after the call's result.
 * skip:N passes over N bytes. */
#ifndef USER_COMMUTER_STRUCTURE_H
#define USER_COMMUTER_STRUCTURE_H

#include <stdalign.h>

enum { STRUCTURE_SIZE = 256, MAX_OUTPUTS = 4 };

struct structure {
  alignas(long) char bytes[STRUCTURE_SIZE];
  int output_count;
  struct {
    int offset, size;
  } outputs[MAX_OUTPUTS];
};

/* Before each test: gives it ports that no connection of a recent test can be lingering on. */
void take_fresh_ports(void);

/* The words start at "[". Returns how many it took. */
int parse_structure(struct structure* structure, char* const* words, int count);

/* Zero-extended. */
long output_of(const struct structure* structure, int index);

#endif
