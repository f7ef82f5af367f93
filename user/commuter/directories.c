#include "directories.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/must.h"
#include "setup.h"

enum { NAMES_TO_WARM = 1024, DEEPEST_PATH = 3 };

static ino_t spares[MAX_OBJECTS];

static const char* spare_name(int spare) {
  static char name[] = "d0";
  name[1] = (char)('0' + spare);
  return name;
}

static const char* filler_name(const char* directory, int number) {
  static char name[16];
  snprintf(name, sizeof name, "%s/w%d", directory, number);
  return name;
}

/* The paper's directories are born with 1,367 buckets. Abel's get their tables by growing. */
static void warm(const char* directory) {
  if (!warming) return;
  MUST(mknod("w", S_IFREG, 0));
  for (int i = 0; i < NAMES_TO_WARM; i++) MUST(link("w", filler_name(directory, i)));
  for (int i = 0; i < NAMES_TO_WARM; i++) MUST(unlink(filler_name(directory, i)));
  MUST(unlink("w"));
}

/* Zero if there is no such path. */
static ino_t inode_at(const char* path) {
  struct stat status;
  return lstat(path, &status) == 0 ? status.st_ino : 0;
}

void enter_test_directory(void) {
  char directory[] = "commuter.XXXXXX";
  if (!mkdtemp(directory)) err(EXIT_FAILURE, "mkdtemp");
  MUST(chdir(directory));
  warm(".");
}

void stock_directories(const struct script* script) {
  int spare = 0;
  FOR_EACH_STEP(step, script) {
    if (!has_verb(step, "directory")) continue;
    if (spare == MAX_OBJECTS) errx(EXIT_FAILURE, "a script has too many directories");
    const char* name = spare_name(spare);
    if (!inode_at(name)) {
      MUST(mkdir(name, 0777));
      warm(name);
      spares[spare] = inode_at(name);
    }
    spare++;
  }
}

void place_directory(const char* path) {
  static int placed;
  MUST(rename(spare_name(placed++), path));
}

static void remove_path(const char* path) {
  ino_t inode = inode_at(path);
  if (!inode) return;
  for (int spare = 0; warming && spare < MAX_OBJECTS; spare++) {
    if (spares[spare] != inode) continue;
    MUST(rename(path, spare_name(spare)));
    return;
  }
  if (remove(path) < 0) err(EXIT_FAILURE, "cannot remove %s", path);
}

static int depth_of(const char* path) {
  const char* slash = strchr(path, '/');
  return 1 + (slash ? depth_of(slash + 1) : 0);
}

void remove_paths(const struct script* script) {
  for (int depth = DEEPEST_PATH; depth > 0; depth--) {
    FOR_EACH_STEP(step, script) {
      for (int i = 0; i < step->count && !has_verb(step, "check"); i++) {
        const char* word = step->words[i];
        if (is_string(word) && depth_of(word) == depth) remove_path((const char*)value_of(word));
      }
    }
  }
}
