/* Mounts the folders that the host shares. Its list has a tag, a place and options for each. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

#include "init.h"

#define LIST_FILE "/etc/shares"

enum { TAG, PLACE, OPTIONS, WORDS_PER_SHARE };

/* The clock was set from one that counts whole seconds, and may be this far behind the host's. */
enum { GREATEST_LAG = 2 };

static char** shares;

/* The host stamps the files, and make complains of one that comes from the future. */
static void catch_up_with_host(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  now.tv_sec += GREATEST_LAG;
  if (clock_settime(CLOCK_REALTIME, &now) < 0) perror("setting the clock");
}

void mount_shares(void) {
  FILE* list = fopen(LIST_FILE, "re");
  if (!list) return;
  shares = read_words(list);
  fclose(list);
  catch_up_with_host();
  for (char** share = shares; *share; share += WORDS_PER_SHARE) {
    if (mount(share[TAG], share[PLACE], "9p", MS_NODEV | MS_NOATIME, share[OPTIONS]) < 0) {
      fail(share[PLACE]);
    }
  }
}

bool flush_shares(void) {
  if (!shares) return true;
  sync(); /* which also reaches any that has been moved or covered */
  for (char** share = shares; *share; share += WORDS_PER_SHARE) {
    const int folder = open(share[PLACE], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) continue;
    if (syncfs(folder) < 0) return false;
    close(folder);
  }
  return true;
}
