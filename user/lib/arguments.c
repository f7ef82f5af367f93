#include "lib/arguments.h"

#include <err.h>
#include <stdlib.h>

static const double min_seconds = 0.001;
static const double max_seconds = 86400;

long parse_count(const char* option, const char* text, long maximum) {
  char* end;
  long count = strtol(text, &end, 10);
  if (*end != '\0' || count < 1 || count > maximum) {
    errx(EXIT_USAGE, "%s: '%s' is not a whole number from 1 to %ld", option, text, maximum);
  }
  return count;
}

double parse_seconds(const char* option, const char* text) {
  char* end;
  double seconds = strtod(text, &end);
  if (*end == '\0' && seconds >= min_seconds && seconds <= max_seconds) return seconds;
  errx(EXIT_USAGE, "%s: '%s' is not a number of seconds from %g to %g", option, text, min_seconds,
       max_seconds);
}
