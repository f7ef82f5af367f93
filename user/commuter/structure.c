#include "structure.h"

#include <netinet/in.h>
#include <string.h>

#include "lib/must.h"
#include "script.h"

/* They stay below those that a kernel chooses, which start at 32,768. */
enum { FIRST_PORT = 1024, PORTS = 3900 * MAX_OBJECTS };

static int ports_taken;

void take_fresh_ports(void) { ports_taken = (ports_taken + MAX_OBJECTS) % PORTS; }

static bool has_type(const char* field, const char* type) {
  return strncmp(field, type, strlen(type)) == 0;
}

static int size_of(const char* field) {
  if (has_type(field, "char")) return sizeof(char);
  if (has_type(field, "short") || has_type(field, "port")) return sizeof(short);
  if (has_type(field, "int")) return sizeof(int);
  if (has_type(field, "long")) return sizeof(long);
  errx(EXIT_FAILURE, "unknown field %s", field);
}

/* Returns the offset at which the field ends. */
static int add_field(struct structure* structure, int offset, const char* field) {
  const char* mark = field + strcspn(field, ":?");
  long value = mark[0] && mark[1] ? value_of(mark + 1) : 0;
  if (has_type(field, "skip")) return offset + (int)value;
  if (has_type(field, "port")) value = htons(FIRST_PORT + ports_taken + value);
  int size = size_of(field);
  offset = (offset + size - 1) / size * size;
  if (offset + size > STRUCTURE_SIZE) errx(EXIT_FAILURE, "a structure is too large");
  memcpy(structure->bytes + offset, &value, size);
  if (*mark == '?') {
    if (structure->output_count == MAX_OUTPUTS) errx(EXIT_FAILURE, "too many outputs");
    structure->outputs[structure->output_count].offset = offset;
    structure->outputs[structure->output_count++].size = size;
  }
  return offset + size;
}

int parse_structure(struct structure* structure, char* const* words, int count) {
  memset(structure, 0, sizeof *structure);
  for (int i = 1, offset = 0; i < count; i++) {
    if (strcmp(words[i], "]") == 0) return i + 1;
    offset = add_field(structure, offset, words[i]);
  }
  errx(EXIT_FAILURE, "a structure has no end");
}

long output_of(const struct structure* structure, int index) {
  long value = 0;
  memcpy(&value, structure->bytes + structure->outputs[index].offset,
         structure->outputs[index].size);
  return value;
}
