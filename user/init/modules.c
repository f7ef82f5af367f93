/* Loads the modules that the host has added for Linux. Their names sort in loading order. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

#define DIRECTORY "/etc/linux-modules"
#define PCI "/sys/bus/pci"

static int is_visible(const struct dirent* entry) { return entry->d_name[0] != '.'; }

static void for_each_name(const char* directory, void (*visit)(const char* name)) {
  struct dirent** entries = NULL;
  const int count = scandir(directory, &entries, is_visible, alphasort);
  for (int i = 0; i < count; i++) {
    visit(entries[i]->d_name);
    free(entries[i]);
  }
  free((void*)entries);
}

static void tell(const char* path, const char* text) {
  const int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0 || write(fd, text, strlen(text)) < 0) perror(path);
  if (fd >= 0) close(fd);
}

static void load(const char* name) {
  char path[sizeof DIRECTORY + NAME_MAX + 1];
  snprintf(path, sizeof path, DIRECTORY "/%s", name);
  const int module = open(path, O_RDONLY | O_CLOEXEC);
  if (module < 0 || syscall(SYS_finit_module, module, "", 0) < 0) perror(path);
  if (module >= 0) close(module);
}

static void probe(const char* device) { tell(PCI "/drivers_probe", device); }

/* Left to itself, Linux probes NVMe disks all at once, and numbers them in the order in which they
 * answer. One at a time, they get their names by their places on the bus. */
void load_modules(void) {
  if (access(DIRECTORY, F_OK) != 0 || access(PCI "/drivers_probe", F_OK) != 0) return;
  tell(PCI "/drivers_autoprobe", "0");
  for_each_name(DIRECTORY, load);
  for_each_name(PCI "/devices", probe);
  tell(PCI "/drivers_autoprobe", "1");
}
