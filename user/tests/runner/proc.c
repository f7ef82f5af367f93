#include "tests/runner/proc.h"

#include <errno.h>
#include <fcntl.h>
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

static long number_in_word(const char* path, const char* text, int position) {
  for (int word = 1; word < position; word++) {
    text += strcspn(text, " ");
    text += strspn(text, " ");
  }
  if (!*text) FAIL("%s has too few words", path);
  return (long)strtoul(text, NULL, 10);
}

long number_at(const char* path, int position) {
  return number_in_word(path, contents(path), position);
}

long stat_field(const char* path, int field) {
  return number_in_word(path, strrchr(contents(path), ')'), field - 1);
}

long write_setting(const char* path, const char* value) {
  int fd = OK(open(path, O_WRONLY));
  long written = write(fd, value, strlen(value));
  int error = errno;
  OK(close(fd));
  errno = error;
  return written;
}

struct kept_setting change_setting(const char* path, const char* value) {
  struct kept_setting kept = {.path = path};
  snprintf(kept.value, sizeof kept.value, "%s", contents(path));
  OK(write_setting(path, value));
  return kept;
}

void restore_setting(struct kept_setting* kept) {
  OK(write_setting(kept->path, kept->value));
  kept->path = NULL;
}
