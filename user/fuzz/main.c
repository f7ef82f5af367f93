/* fuzz-run: runs the programs that `abel fuzz` wrote, each in isolation, and prints a line for
 * each: the number of system calls that it made and, with --compare, the outcome of each, or with
 * --show, the start of its output too, or with --inject, the number of failures and any complaint.
 * Given a disk, it runs them there. */
#include <abel/check.h>
#include <abel/marker.h>
#include <fcntl.h>
#include <mntent.h>
#include <mqueue.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz/interpret.h"
#include "fuzz/layout.h"
#include "fuzz/outcomes.h"
#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/isolate.h"
#include "lib/leaks.h"
#include "lib/must.h"
#include "lib/programs.h"

#define DISK_FOLDER "/mnt"

enum { LIMIT_SECONDS = 3, PATIENT_LIMIT_SECONDS = 60, DELAY_ODDS = 64 };

static const char* read_text(const char* path) {
  int fd = MUST(open(path, O_RDONLY));
  struct stat status;
  MUST(fstat(fd, &status));
  char* text = calloc(status.st_size + 1, 1);
  if (!text) err(EXIT_FAILURE, "%s", path);
  MUST_MOVE(read(fd, text, status.st_size), status.st_size);
  MUST(close(fd));
  return text;
}

/* One may cover or contain another, so this goes on for as long as any comes off. */
static void unmount_leftovers(void) {
  for (bool progress = true; progress;) {
    progress = false;
    FILE* table = setmntent("/proc/mounts", "r");
    if (!table) err(EXIT_FAILURE, "/proc/mounts");
    for (struct mntent* entry; (entry = getmntent(table));) {
      progress |= strstr(entry->mnt_dir, "/scratch-") && umount2(entry->mnt_dir, MNT_DETACH) == 0;
    }
    endmntent(table);
  }
}

/* These too outlive their process and its directory. */
static void remove_named_objects(void) {
  mq_unlink("/q");
  for (key_t key = 1; key <= IPC_KEYS; key++) {
    shmctl(shmget(key, 0, 0), IPC_RMID, NULL);
    semctl(semget(key, 0, 0), 0, IPC_RMID);
    msgctl(msgget(key, 0), IPC_RMID, NULL);
  }
}

/* What a program can change outside its directory. All of Linux's eventfds share one inode. */
static void restore_machine(void) {
  const struct {
    int fd;
    mode_t mode;
  } files[] = {{MUST(open("/dev/ptmx", O_RDONLY | O_NOCTTY)), 0666}, {MUST(eventfd(0, 0)), 0600}};
  for (int index = 0; index < 2; index++) {
    if (fchown(files[index].fd, 0, 0) == 0) MUST(fchmod(files[index].fd, files[index].mode));
    MUST(close(files[index].fd));
  }
  MUST(sethostname("abel", 4));
  MUST(setdomainname("", 0));
}

static void run(const struct program* program) {
  struct record* record = program->record;
  memset(record, 0, offsetof(struct record, outcomes));
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
  run_isolated(interpret, program,
               program->mode == COMPARING ? PATIENT_LIMIT_SECONDS : LIMIT_SECONDS);
  for (int index = 0; index < record->child_count; index++) kill(record->children[index], SIGKILL);
  if (program->mode == COMPARING) restore_machine();
  /* musl's nftw leaves a directory open if a bind mount has made it lie within itself. */
  MUST(syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0));
  unmount_leftovers();
  remove_named_objects();
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  printf("%ld", record->calls);
  if (program->mode == INJECTING) printf(" %ld %s", record->failures, record->complaint);
  for (int index = 0; index < record->outcome_count && index < MAX_OUTCOMES; index++) {
    print_outcome(&record->outcomes[index], program->shows_output);
  }
  putchar('\n');
  MUST(fflush(stdout));
}

/* For programs to execute. It is a copy, because they may lock it and change its attributes. */
static void copy_own_program(void) {
  char path[PATH_MAX];
  find_own_program(path);
  int from = MUST(open(path, O_RDONLY)), to = MUST(creat("program", 0755));
  while (MUST(sendfile(to, from, NULL, INT_MAX)) > 0) continue;
  MUST(close(from));
  MUST(close(to));
}

/* An inode keeps the table that its first lock needs, and these outlive every program. */
static void lock_devices_once(void) {
  static const char* const paths[] = {"/dev",      "/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/ptmx", "/dev/random", "/dev/urandom", "/dev/tty"};
  for (size_t index = 0; index < sizeof paths / sizeof *paths; index++) {
    int fd = open(paths[index], O_RDONLY | O_NOCTTY);
    if (fd >= 0) MUST(flock(fd, LOCK_SH) ?: close(fd));
  }
}

static void run_all(const void* first) {
  copy_own_program();
  struct program program = *(const struct program*)first;
  for (const char* end; (end = strstr(program.text, "\n\n")); program.text = end + 2) run(&program);
}

static const char* disk;

/* The disk is unmounted again, since its caches would pass for leaks. */
static void run_all_on_disk(const void* first) {
  enum { TRIES = 1000, PAUSE_MICROSECONDS = 10000 };
  MUST(mount(disk, DISK_FOLDER, "ext4", 0, NULL));
  MUST(chdir(DISK_FOLDER));
  run_all(first);
  MUST(chdir("/"));
  /* Processes that were just killed take a moment to die. */
  for (int tries = 0; umount(DISK_FOLDER) < 0; tries++) {
    if (errno != EBUSY || tries == TRIES) err(EXIT_FAILURE, "%s", DISK_FOLDER);
    usleep(PAUSE_MICROSECONDS);
  }
}

int main(int argc, char** argv) {
  const char* option = argc == 3 || argc == 4 ? argv[1] : "";
  struct program program = {.shows_output = strcmp(option, "--show") == 0};
  if (program.shows_output || strcmp(option, "--compare") == 0) {
    program.mode = COMPARING;
  } else if (strcmp(option, "--inject") == 0) {
    program.mode = INJECTING;
  } else if (strcmp(option, "--explore") != 0) {
    errx(EXIT_USAGE, "usage: fuzz-run --explore|--compare|--show|--inject FILE [DISK]");
  }
  if (access("/etc/job", F_OK) != 0)
    errx(EXIT_USAGE, "only for a machine that `abel fuzz` started");

  cpu_count();
  prepare_buffers();
  lock_devices_once();
  program.text = read_text(argv[2]);
  program.record = (struct record*)MUST((long)mmap(
      NULL, sizeof *program.record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  memset(program.record, 0, sizeof *program.record);
  /* Only the sanitized kernel has this call. */
  if (program.mode == EXPLORING) syscall(ABEL_SYS_check, ABEL_CHECK_DELAY, DELAY_ODDS);
  disk = argv[3];
  /* The first mount starts the flusher, which stays. */
  if (disk) run_isolated(run_all_on_disk, &(struct program){.text = ""}, 0);
  void (*body)(const void*) = disk ? run_all_on_disk : run_all;
  if (program.mode != COMPARING) return !succeeds_without_leak(body, &program);
  restore_machine();
  body(&program);
}
