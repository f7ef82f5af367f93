#include "fuzz/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/layout.h"

enum { STRUCTURE_SIZE = 256 };

int variables[MAX_VARIABLES];

static _Noreturn void reject(const struct parser* parser) {
  dprintf(ERROR_FD, "cannot parse '%.*s'\n", (int)strcspn(parser->next, "\n"), parser->next);
  _exit(EXIT_FAILURE);
}

bool accept_word(struct parser* parser, const char* word) {
  while (*parser->next == ' ') parser->next++;
  size_t length = strlen(word);
  if (strncmp(parser->next, word, length) != 0) return false;
  parser->next += length;
  return true;
}

static long parse_number(struct parser* parser) {
  char* end;
  long number = (long)strtoul(parser->next, &end, 0);
  if (end == parser->next) reject(parser);
  parser->next = end;
  return number;
}

int* parse_variable(struct parser* parser) {
  if (!accept_word(parser, "$")) return NULL;
  unsigned long index = parse_number(parser);
  if (index >= MAX_VARIABLES) reject(parser);
  return &variables[index];
}

/* Copies the rest of a string, with its NUL, and returns where that ends. */
static char* parse_text(struct parser* parser, char* to) {
  for (; *parser->next != '"'; parser->next++) {
    if (*parser->next == '\n') reject(parser);
    if (*parser->next == '^') {
      *to++ = *++parser->next ^ 0x40;
    } else {
      *to++ = *parser->next;
    }
  }
  parser->next++;
  *to++ = '\0';
  return to;
}

static long parse_value(struct parser* parser);

static void parse_fields(struct parser* parser, char* to) {
  while (!accept_word(parser, "}")) {
    if (accept_word(parser, "=\"")) {
      to = parse_text(parser, to);
      continue;
    }
    size_t size = accept_word(parser, "i16") ? 2 : accept_word(parser, "i32") ? 4 : 8;
    long value = parse_value(parser);
    to = mempcpy(to, &value, size);
  }
}

static long parse_value(struct parser* parser) {
  char* start = parser->scratch;
  const int* variable = parse_variable(parser);
  if (variable) return *variable;
  if (accept_word(parser, "\"")) {
    parser->scratch += STRUCTURE_SIZE;
    parse_text(parser, start);
    return (long)start;
  }
  if (accept_word(parser, "{")) {
    parser->scratch += STRUCTURE_SIZE;
    parse_fields(parser, memset(start, 0, STRUCTURE_SIZE));
    return (long)start;
  }
  if (accept_word(parser, "~{")) {
    start = parser->free_scratch;
    parser->free_scratch += STRUCTURE_SIZE;
    parse_fields(parser, memset(start, 0, STRUCTURE_SIZE));
    return (long)start;
  }
  unsigned long value = parse_number(parser);
  for (;;) {
    if (accept_word(parser, "|")) {
      value |= parse_number(parser);
    } else if (accept_word(parser, "+")) {
      value += parse_number(parser);
    } else {
      return (long)value;
    }
  }
}

struct call parse_call(struct parser* parser) {
  const char* scratch = parser->scratch;
  parser->free_scratch = parser->scratch + FREE_SCRATCH;
  struct call call = {.result_is_free = accept_word(parser, "~")};
  call.number = parse_number(parser);
  for (int index = 0; !accept_word(parser, "->") && !strchr(";&\n", *parser->next); index++) {
    if (index == MAX_ARGUMENTS) reject(parser);
    call.arguments[index] = parse_value(parser);
  }
  for (int* target; call.target_count < MAX_TARGETS && (target = parse_variable(parser));) {
    call.targets[call.target_count++] = target;
  }
  call.scratch_size = (int)(parser->scratch - scratch);
  return call;
}
