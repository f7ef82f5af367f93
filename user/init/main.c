/* The first process, on Abel and on Linux alike. It runs the host's job if there is one, and
 * otherwise a shell on the console. When that ends, it powers off. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "init.h"

#define JOB_FILE "/etc/job"
#define HOME "/root"

enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

static void warn(const char* what) { fprintf(stderr, "init: %s: %s\n", what, strerror(errno)); }

static _Noreturn void power_off(void) {
  tcdrain(STDOUT_FILENO);
  reboot(RB_POWER_OFF);
  warn("power off");
  _exit(EXIT_FAILURE);
}

void fail(const char* what) {
  warn(what);
  power_off();
}

void execute(const char* program, char* const arguments[]) {
  execvp(program, arguments);
  int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
  warn(program);
  _exit(status);
}

/* Abel starts with all of this in place, and Linux with none of it. */
static void mount_file_systems(void) {
  static const char* const mounts[][2] = {
      {"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}};
  static const char* const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                         {"fd/0", "/dev/stdin"},
                                         {"fd/1", "/dev/stdout"},
                                         {"fd/2", "/dev/stderr"}};

  for (size_t i = 0; i < sizeof mounts / sizeof *mounts; i++) {
    if (mount(mounts[i][0], mounts[i][1], mounts[i][0], 0, NULL) < 0) warn(mounts[i][1]);
  }
  for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
    if (symlink(links[i][0], links[i][1]) < 0 && errno != EEXIST) warn(links[i][1]);
  }
  if (mkdir("/dev/shm", 0) == 0) chmod("/dev/shm", S_ISVTX | S_IRWXU | S_IRWXG | S_IRWXO);
}

static void enter_environment(void) {
  clearenv();
  setenv("PATH", "/bin:" HOME, 1);
  setenv("HOME", HOME, 1);
  setenv("USER", "root", 1);
  setenv("TERM", "vt102", 1);
  if (chdir(HOME) < 0) warn(HOME);
}

static void run_shell(void) {
  pid_t shell = fork();
  if (shell < 0) fail("fork");
  if (shell == 0) {
    /* Job control needs a session whose controlling terminal is the console. */
    if (setsid() < 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 1) < 0) warn("controlling terminal");
    execute("/bin/sh", (char* const[]){"-sh", NULL});
  }
  for (pid_t child; (child = wait(NULL)) != shell;) {
    if (child < 0 && errno != EINTR) fail("wait");
  }
}

int main(void) {
  /* Anywhere else, this program would mount over /dev and turn the machine off. */
  if (getpid() != 1) {
    fputs("init: must be process 1\n", stderr);
    return EXIT_FAILURE;
  }
  mount_file_systems();
  enter_environment();

  FILE* job = fopen(JOB_FILE, "re");
  if (job) {
    run_job(job);
    fclose(job);
  } else {
    run_shell();
  }
  power_off();
}
