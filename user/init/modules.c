/* Loads the modules that the host has added for Linux. Their names sort in loading order. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

#define DIRECTORY "/etc/linux-modules"

static int is_module(const struct dirent* entry) { return entry->d_name[0] != '.'; }

void load_modules(void) {
  struct dirent** entries = NULL;
  const int count = scandir(DIRECTORY, &entries, is_module, alphasort);
  for (int i = 0; i < count; i++) {
    char path[sizeof DIRECTORY + sizeof entries[i]->d_name];
    snprintf(path, sizeof path, DIRECTORY "/%s", entries[i]->d_name);
    const int module = open(path, O_RDONLY | O_CLOEXEC);
    if (module < 0 || syscall(SYS_finit_module, module, "", 0) < 0) perror(path);
    if (module >= 0) close(module);
    free(entries[i]);
  }
  free((void*)entries);
}
