#include "script.h"

#include <abel.h>
#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/must.h"

#define NAMED(constant) {#constant, constant}

static const struct {
  const char* name;
  long value;
} constants[] = {
    NAMED(PROT_READ),    NAMED(PROT_WRITE),    NAMED(O_RDWR),       NAMED(O_CREAT),
    NAMED(O_EXCL),       NAMED(O_TRUNC),       NAMED(O_NONBLOCK),   NAMED(O_CLOEXEC),
    NAMED(O_ANYFD),      NAMED(MAP_SHARED),    NAMED(MAP_PRIVATE),  NAMED(MAP_FIXED),
    NAMED(SEEK_SET),     NAMED(MAP_ANONYMOUS), NAMED(SEEK_CUR),     NAMED(SEEK_END),
    NAMED(FSTATX_INO),   NAMED(FSTATX_SIZE),   NAMED(FSTATX_NLINK), NAMED(FSTATX_ATIME),
    NAMED(FSTATX_MTIME), NAMED(FSTATX_CTIME),
};

long block_size;

static void parse_step(char* line, struct step* step) {
  step->process = EVERY_PROCESS;
  if (line[0] == 'p' && isdigit(line[1])) step->process = strsep(&line, " ")[1] - '0';
  step->verb = strsep(&line, " ");
  for (step->count = 0; line; step->count++) {
    if (step->count == MAX_WORDS) errx(EXIT_FAILURE, "%s has too many words", step->verb);
    char* word = step->words[step->count] = strsep(&line, " ");
    if (is_string(word)) word[strlen(word) - 1] = '\0';
  }
}

void parse_script(char* text, struct script* script) {
  static const char block[] = "block ";
  block_size = PAGE;
  if (strncmp(text, block, strlen(block)) == 0)
    block_size *= value_of(strsep(&text, "\n") + strlen(block));
  for (script->count = 0; text; script->count++) {
    char* line = strsep(&text, "\n");
    if (!*line) break;
    if (script->count == MAX_STEPS) errx(EXIT_FAILURE, "a script has too many steps");
    parse_step(line, &script->steps[script->count]);
  }
}

static long constant_named(const char* name, size_t length) {
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
    const char* known = constants[i].name;
    if (strncmp(known, name, length) == 0 && !known[length]) return constants[i].value;
  }
  errx(EXIT_FAILURE, "unknown constant %.*s", (int)length, name);
}

long value_of(const char* word) {
  if (is_string(word)) return (long)(word + 1);
  if (*word == '@') return (long)(TEST_AREA + block_size * value_of(word + 1));
  if (isdigit(*word) || *word == '-') return strtol(word, NULL, 0);
  size_t length = strcspn(word, "|");
  return constant_named(word, length) | (word[length] ? value_of(word + length + 1) : 0);
}

bool is_string(const char* word) { return *word == '"'; }

bool has_verb(const struct step* step, const char* verb) { return strcmp(step->verb, verb) == 0; }
