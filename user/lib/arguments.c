#include "lib/arguments.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

long parse_size(const char* option, const char* text) {
  static const char units[] = "KMGT";
  char* end;
  long number = strtol(text, &end, 10);
  const char* unit = *end ? strchr(units, *end) : NULL;
  long shift = unit ? 10 * (unit - units + 1) : 0;
  if (end[unit != NULL] != '\0' || number < 1 || number > LONG_MAX >> shift >> 1) {
    errx(EXIT_USAGE, "%s: '%s' is not a size such as 100 or 64K", option, text);
  }
  return number << shift;
}

double parse_seconds(const char* option, const char* text) {
  char* end;
  double seconds = strtod(text, &end);
  if (*end == '\0' && seconds >= min_seconds && seconds <= max_seconds) return seconds;
  errx(EXIT_USAGE, "%s: '%s' is not a number of seconds from %g to %g", option, text, min_seconds,
       max_seconds);
}
