/* The first process, on Abel and on Linux alike. It runs the host's job if there is one, and
 * otherwise, on the console, the program that the boot option abel.run names, or a shell. When
 * that ends, it powers off. With the boot option root, it hands over to a disk's own init. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "host.h"
#include "init.h"

#define JOB_FILE "/etc/job"
#define COLLECTOR_FILE \
  "/etc/collector" /* a second job, which prints the files that the host wants */
#define INPUT_FILE "/etc/job-input"
#define ENVIRONMENT_FILE "/etc/job-environment"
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

/* execve cannot say that it is the interpreter that is missing. */
static bool blame_interpreter(const char* program) {
  FILE* script = fopen(program, "re");
  if (!script) return false;
  char name[256];
  bool has_name = fscanf(script, "#! %255[^ \t\r\n]", name) == 1;
  const char* more = has_name && getc(script) == '\r' ? " with a carriage return" : "";
  fprintf(stderr, "init: %s: its interpreter, %s%s, is not in the guest\n", program,
          has_name ? name : "a dynamic loader", more);
  fclose(script);
  return true;
}

void execute(const char* program, char* const arguments[]) {
  execvp(program, arguments);
  int error = errno;
  if (error != ENOENT || !blame_interpreter(program)) {
    errno = error;
    warn(program);
  }
  _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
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
  if (mkdir("/dev/pts", S_IRWXU) == 0 && mount("devpts", "/dev/pts", "devpts", 0, NULL) < 0) {
    warn("/dev/pts");
  }
}

static void enter_environment(void) {
  clearenv();
  setenv("PATH", HOME ":/bin", 1);
  setenv("HOME", HOME, 1);
  setenv("USER", "root", 1);
  setenv("TERM", "vt102", 1);
  if (chdir(HOME) < 0) warn(HOME);

  FILE* additions = fopen(ENVIRONMENT_FILE, "re");
  if (!additions) return;
  char** variables = read_words(additions);
  for (char** variable = variables; *variable; variable++) putenv(*variable);
  free((void*)variables);
  fclose(additions);
}

/* Job control needs a session whose controlling terminal is the console, and another name for it:
 * Linux lets background jobs read from /dev/console. */
static bool take_terminal(void) {
  if (setsid() < 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 1) < 0) return false;
  int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
  if (terminal < 0) return false;
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) dup2(terminal, fd);
  return true;
}

static void run_on_console(char* program) {
  pid_t leader = fork();
  if (leader < 0) fail("fork");
  if (leader == 0) {
    if (!take_terminal()) warn("controlling terminal");
    if (program) execute(program, (char* const[]){program, NULL});
    execute("/bin/sh", (char* const[]){"-sh", NULL});
  }
  for (pid_t child; (child = wait(NULL)) != leader;) {
    if (child < 0 && errno != EINTR) fail("wait");
  }
}

static void serve_host(FILE* job) {
  FILE* collector = fopen(COLLECTOR_FILE, "re");
  static struct feed feed;
  int port = connect_to_host();
  int input = port >= 0 ? start_feed(&feed, port) : open(INPUT_FILE, O_RDONLY | O_CLOEXEC);
  if (input < 0) input = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (input < 0) fail("/dev/null");

  unsigned char status = run_job(job, input, port >= 0 ? &feed : NULL, CHANNEL_STDOUT);
  if (collector) {
    run_job(collector, input, NULL, CHANNEL_FILES);
    fclose(collector);
  }
  if (!unmount_disk()) fail("not all that was written has reached the disk");
  if (!flush_shares()) fail("not all that was written has reached the host");
  take_leave_of_host(status);
}

int main(void) {
  /* Anywhere else, this program would mount over /dev and turn the machine off. */
  if (getpid() != 1) {
    fputs("init: must be process 1\n", stderr);
    return EXIT_FAILURE;
  }
  mount_file_systems();
  load_modules();
  mount_shares();
  start_network();
  mount_disk();
  if (boot_option("root")) boot_from_disk();
  enter_environment();

  FILE* job = fopen(JOB_FILE, "re");
  if (job) {
    serve_host(job);
    fclose(job);
  } else {
    run_on_console(boot_option("abel.run"));
    if (!unmount_disk()) warn("not all that was written has reached the disk");
    if (!flush_shares()) warn("not all that was written has reached the host");
  }
  power_off();
}
