#include "script.h"

#include <ctype.h>
#include <string.h>

#include "constants.h"
#include "lib/must.h"
#include "variables.h"

long block_size;

static void parse_step(char* line, struct step* step) {
  step->owner = EVERY_PROCESS;
  if (isdigit(line[1])) {
    const char* owner = strsep(&line, " ");
    step->owner = (owner[0] == 't' ? FIRST_CALLER : 0) + owner[1] - '0';
  }
  step->verb = strsep(&line, " ");
  step->label = NULL;
  if (line && line[strcspn(line, ": ")] == ':') {
    step->label = strsep(&line, ":");
    line += strspn(line, " ");
  }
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

static long term_of(const char* word, size_t length) {
  if (*word == '@') return (long)(TEST_AREA + block_size * strtol(word + 1, NULL, 0));
  if (isdigit(*word) || *word == '-') return strtol(word, NULL, 0);
  return constant_named(word, length);
}

long value_of(const char* word) {
  if (is_string(word)) return (long)(word + 1);
  if (*word == '$') return variable_named(word + 1);
  size_t length = strcspn(word, "|+");
  long term = term_of(word, length);
  if (!word[length]) return term;
  long rest = value_of(word + length + 1);
  return word[length] == '+' ? term + rest : term | rest;
}

const char* word_of(const struct step* step, int index) {
  if (index >= step->count) errx(EXIT_FAILURE, "%s has too few words", step->verb);
  return step->words[index];
}

bool is_string(const char* word) { return *word == '"'; }

bool has_verb(const struct step* step, const char* verb) { return strcmp(step->verb, verb) == 0; }

bool has_label(const struct step* step, const char* label) {
  return step->label && strcmp(step->label, label) == 0;
}
