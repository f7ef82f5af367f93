#include "tests/runner/check.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 1024 };

pid_t test_process;

void fail_at(struct place place, const char* format, ...) {
  char message[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "%s:%d: %s: %s\n", place.file, place.line, place.code, message);
  /* The test may be waiting for something that this process now never does. */
  if (test_process != 0 && test_process != getpid()) kill(test_process, SIGKILL);
  _exit(EXIT_FAILURE);
}

void fail_comparison(struct place place, long actual, const char* relation, long expected) {
  if (actual == -1) fail_at(place, "expected %s%ld, got -1 (%m)", relation, expected);
  fail_at(place, "expected %s%ld (%#lx), got %ld (%#lx)", relation, expected, expected, actual,
          actual);
}

long check_success(struct place place, long result) {
  if (result == -1) check_error_number(place, errno, 0);
  return result;
}

void check_failure(struct place place, long result, int error) {
  if (result != -1) fail_at(place, "expected '%s', got the result %ld", strerror(error), result);
  check_error_number(place, errno, error);
}

bool check_race(struct place place, long result, const int allowed[]) {
  for (const int* error = allowed; result == -1 && *error != 0; error++) {
    if (errno == *error) return false;
  }
  check_success(place, result);
  return true;
}

static const char* describe(int error) { return error ? strerror(error) : "success"; }

void check_error_number(struct place place, int actual, int expected) {
  if (actual != expected)
    fail_at(place, "expected '%s', got '%s'", describe(expected), describe(actual));
}

void check_text(struct place place, const char* actual, const char* expected) {
  if (!actual) fail_at(place, "expected \"%s\", got null (%m)", expected);
  if (strcmp(actual, expected) != 0)
    fail_at(place, "expected \"%s\", got \"%s\"", expected, actual);
}

void check_bytes(struct place place, const void* memory, size_t size, char expected) {
  const volatile char* bytes = memory;
  for (size_t offset = 0; offset < size; offset++) {
    char actual = bytes[offset];
    if (actual != expected)
      fail_at(place, "expected %d at offset %zu, got %d", expected, offset, actual);
  }
}
