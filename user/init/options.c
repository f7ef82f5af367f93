/* The kernel's boot options. */
#include <string.h>

#include "init.h"

char* boot_option(const char* name) {
  char line[4096];
  FILE* options = fopen("/proc/cmdline", "re");
  if (!options) return NULL;
  char* rest = fgets(line, sizeof line, options);
  fclose(options);
  const size_t length = strlen(name);
  for (char* word; (word = strsep(&rest, " \n"));) {
    if (strncmp(word, name, length) != 0) continue;
    if (word[length] == '=') return strdup(word + length + 1);
    if (!word[length]) return strdup("");
  }
  return NULL;
}
