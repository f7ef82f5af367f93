#include "tests/runner/proc.h"

#include <stdlib.h>

#include "tests/runner/files.h"

FILE* open_stream(const char* path) {
  FILE* stream = fopen(path, "re");
  if (!stream) FAIL("cannot open %s: %m", path);
  return stream;
}

long number_after(const char* path, const char* label) {
  const char* found = strstr(contents(path), label);
  if (!found) FAIL("%s does not have '%s'", path, label);
  return strtol(found + strlen(label), NULL, 10);
}

long stat_field(const char* path, int field) {
  const char* space = strrchr(contents(path), ')') + 1;
  for (int next = 3; space && next < field; next++) space = strchr(space + 1, ' ');
  if (!space) FAIL("%s has no field %d", path, field);
  return (long)strtoul(space, NULL, 10);
}
