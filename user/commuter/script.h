/* The scripts that the test generator writes. docs/commuter.md describes them. */
#ifndef USER_COMMUTER_SCRIPT_H
#define USER_COMMUTER_SCRIPT_H

#include <stdbool.h>

enum {
  PAGE = 4096,
  MAX_STEPS = 64,
  MAX_WORDS = 24,
  MAX_OBJECTS = 8, /* of each kind: files, pipes, sockets, and addresses in a process */
  LARGEST_TRANSFER = 64 * PAGE,
  EVERY_PROCESS = -1,
  FIRST_CALLER = 2, /* the owner of the steps that start with t0; p0 and p1 are 0 and 1 */
};

/* The address written @0. The test's other blocks follow it directly. */
#define TEST_AREA ((char*)0x12345600000)

/* The unit of files and mappings, in bytes: a page, unless the script starts with "block PAGES". */
extern long block_size;

struct step {
  int owner;
  const char* verb;
  const char* label; /* a word after the verb that ends in a colon, or null */
  int count;
  char* words[MAX_WORDS];
};

struct script {
  int count;
  struct step steps[MAX_STEPS];
};

#define FOR_EACH_STEP(name, script)                                                            \
  for (const struct step*(name) = (script)->steps; (name) < (script)->steps + (script)->count; \
       (name)++)

/* Splits the text in place. */
void parse_script(char* text, struct script* script);

/* A number, an address such as @1 or @1+64, flags such as O_RDWR|O_CREAT, a $variable, or a pointer
 * to a "string". */
long value_of(const char* word);

/* Exits if the step has too few. */
const char* word_of(const struct step* step, int index);

bool is_string(const char* word);
bool has_verb(const struct step* step, const char* verb);
bool has_label(const struct step* step, const char* label);

#endif
