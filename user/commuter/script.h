/* The scripts that the test generator writes. docs/commuter.md describes them. */
#ifndef USER_COMMUTER_SCRIPT_H
#define USER_COMMUTER_SCRIPT_H

#include <stdbool.h>

enum {
  PAGE = 4096,
  MAX_STEPS = 64,
  MAX_WORDS = 16,
  MAX_OBJECTS = 8, /* of each kind: files, pipes, sockets, and addresses in a process */
  LARGEST_TRANSFER = 64 * PAGE,
  EVERY_PROCESS = -1,
};

/* The address written @0. The test's other blocks follow it directly. */
#define TEST_AREA ((char*)0x12345600000)

/* The unit of files and mappings, in bytes: a page, unless the script starts with "block PAGES". */
extern long block_size;

struct step {
  int process;
  const char* verb;
  int count;
  char* words[MAX_WORDS];
};

struct script {
  int count;
  struct step steps[MAX_STEPS];
};

/* Splits the text in place. */
void parse_script(char* text, struct script* script);

/* A number, an address such as @1, flags such as O_RDWR|O_CREAT, or a pointer to a "string". */
long value_of(const char* word);

bool is_string(const char* word);
bool has_verb(const struct step* step, const char* verb);

#endif
