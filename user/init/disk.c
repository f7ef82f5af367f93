/* The disks that the host has attached. Its list has a device, a place and options for each, and
 * the place is empty for one that is not to be mounted. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

#define LIST_FILE "/etc/disk"
#define NEW_ROOT "/new-root"

enum { DEVICE, PLACE, OPTIONS, WORDS_PER_DISK };

static char** mounted;

/* Linux finds NVMe disks in the background. */
static void await_device(const char* device) {
  enum { TRIES = 3000, PAUSE_MICROSECONDS = 10000 };
  for (int tries = 0; access(device, F_OK) < 0; tries++) {
    if (tries == TRIES) fail(device);
    usleep(PAUSE_MICROSECONDS);
  }
}

void mount_disk(void) {
  FILE* list = fopen(LIST_FILE, "re");
  if (!list) return;
  for (char** disk = read_words(list); *disk; disk += WORDS_PER_DISK) {
    await_device(disk[DEVICE]);
    if (!*disk[PLACE]) continue;
    if (mount(disk[DEVICE], disk[PLACE], "ext4", 0, disk[OPTIONS]) < 0) {
      fail("mounting the disk");
    }
    mounted = disk;
  }
  fclose(list);
}

void boot_from_disk(void) {
  static const char* const moved[][2] = {{"/dev", "dev"}, {"/proc", "proc"}, {"/sys", "sys"}};
  const char* device = boot_option("root");
  char* init = boot_option("init") ?: "/sbin/init";
  const unsigned long flags = boot_option("ro") ? MS_RDONLY : 0;
  await_device(device);
  mkdir(NEW_ROOT, S_IRWXU);
  if (mount(device, NEW_ROOT, "ext4", flags, boot_option("rootflags")) < 0 || chdir(NEW_ROOT) < 0) {
    fail(device);
  }
  for (size_t i = 0; i < sizeof moved / sizeof *moved; i++) {
    if (mount(moved[i][0], moved[i][1], NULL, MS_MOVE, NULL) < 0) perror(moved[i][0]);
  }
  if (mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0) fail("changing the root");
  execv(init, (char* const[]){init, NULL});
  fail(init);
}

bool unmount_disk(void) {
  if (!mounted) return true;
  kill(-1, SIGKILL);
  while (wait(NULL) > 0 || errno == EINTR) continue;

  const char* place = mounted[PLACE];
  const int root = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int error = root >= 0 && syncfs(root) < 0 ? errno : 0;
  if (root >= 0) close(root);
  /* The command may have unmounted it, or mounted something inside it. */
  if (umount(place) < 0 && errno == EBUSY &&
      mount(NULL, place, NULL, MS_REMOUNT | MS_RDONLY, NULL) < 0) {
    return false;
  }
  errno = error;
  return !error;
}
