#include "lib/clock.h"

#include <stdio.h>
#include <string.h>

bool clock_is_calibrated(void) {
  FILE* file = fopen("/sys/devices/system/clocksource/clocksource0/calibration", "re");
  if (!file) return true; /* Linux has no such file */
  char source[32];
  bool guessed = fgets(source, sizeof source, file) && strcmp(source, "guessed\n") == 0;
  fclose(file);
  return !guessed;
}
