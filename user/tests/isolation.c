/* What one user cannot see or do to another, and what no program may learn of the kernel. */
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/reboot.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include <sched.h>

#include "tests/test.h"

#define REFUSED(call) EXPECT(!MAY_FAIL(call, EPERM, EACCES, ENOSYS))

static char secret[] = "secret";

/* It has the file "private/file" open as descriptor 3. */
static pid_t start_victim(void) {
  CHILD(victim) {
    become(OTHER_USER);
    OK(mkdir("private", 0700));
    open_with("private/file", secret);
    OK(chdir("private"));
    sleep_for_ever();
  }
  while (!exists("private/file")) sched_yield();
  await_state(victim, 'S');
  return victim;
}

TEST(another_users_process) {
  pid_t victim = start_victim();
  struct ends roots = make_pipe(0);
  OK(fcntl(roots.reader, F_SETFL, O_ASYNC));
  IN_CHILD {
    become(USER);
    siginfo_t details = {.si_code = SI_QUEUE};
    REFUSED(kill(victim, SIGKILL));
    REFUSED(syscall(SYS_tkill, victim, SIGKILL));
    REFUSED(syscall(SYS_tgkill, victim, victim, SIGKILL));
    REFUSED(syscall(SYS_rt_sigqueueinfo, victim, SIGKILL, &details));
    REFUSED(syscall(SYS_rt_tgsigqueueinfo, victim, victim, SIGKILL, &details));
    REFUSED(syscall(SYS_pidfd_send_signal, OK(syscall(SYS_pidfd_open, victim, 0)), SIGKILL, 0, 0));
    REFUSED(setpriority(PRIO_PROCESS, victim, 19));
    REFUSED(syscall(SYS_sched_setaffinity, victim, sizeof(long), &(long){1}));
    REFUSED(syscall(SYS_sched_setscheduler, victim, SCHED_IDLE, &(int){0}));
    REFUSED(prlimit(victim, RLIMIT_CPU, &(struct rlimit){0}, NULL));
    REFUSED(syscall(SYS_get_robust_list, victim, &(long){0}, &(long){0}));
    const struct iovec bytes = {secret, sizeof secret};
    REFUSED(process_vm_readv(victim, &bytes, 1, &bytes, 1, 0));
    REFUSED(process_vm_writev(victim, &bytes, 1, &bytes, 1, 0));

    /* The owner of a descriptor gets its signals, but only from someone who could send them. */
    struct ends pipe = make_pipe(0);
    OK(fcntl(pipe.reader, F_SETOWN, victim));
    OK(fcntl(pipe.reader, F_SETFL, O_ASYNC));
    PUT(pipe.writer, "x");
    OK(fcntl(roots.reader, F_SETOWN, victim));
    PUT(roots.writer, "x");
  }
  OK(kill(victim, SIGRTMAX));
  EXPECT_KILLED(victim, SIGRTMAX);
}

TEST(another_users_proc_files) {
  static const char* const names[] = {"environ", "maps", "fd/3", "cwd/file", "exe", "root/"};
  pid_t victim = start_victim();
  become(USER);
  for (int index = 0; index < 2 * COUNT_OF(names); index++) {
    const char* folder = index % 2 ? FORMAT("%d/task/%d", victim, victim) : FORMAT("%d", victim);
    int fd = open(FORMAT("/proc/%s/%s", folder, names[index / 2]), O_RDONLY);
    REFUSED(fd < 0 ? fd : read(fd, &(char){0}, 1));
  }
  REFUSED(readlink(FORMAT("/proc/%d/fd/3", victim), &(char){0}, 1));
  REFUSED(open(FORMAT("/proc/%d/comm", victim), O_WRONLY));
}

TEST(another_users_files) {
  make_file("file", secret);
  OK(chown("file", OTHER_USER, OTHER_GROUP));
  OK(chmod(".", 01777));
  become(USER);
  int fd = OK(open("file", O_RDONLY));
  REFUSED(open("file", O_RDONLY | O_TRUNC));
  REFUSED(open(FORMAT("/proc/self/fd/%d", fd), O_WRONLY));
  REFUSED(truncate("file", 0));
  REFUSED(fchmod(fd, 0666));
  REFUSED(fchown(fd, USER, -1));
  REFUSED(futimens(fd, NULL));
  REFUSED(fsetxattr(fd, "user.a", "", 0, 0));
  REFUSED(unlink("file"));
  REFUSED(rename("file", "mine"));
  FAILS(ftruncate(fd, 0), EINVAL);
  FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE), EBADF);

  REFUSED(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0));
  char* shared = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
  REFUSED(mprotect(shared, PAGE, READ_WRITE));
  REFUSED(mprotect(OK(mremap(shared, PAGE, 2 * PAGE, MREMAP_MAYMOVE)), PAGE, READ_WRITE));
  char* copy = map_file(fd, PAGE, MAP_PRIVATE);
  poke(copy, 'x');
  EXPECT_LT(madvise(OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0)), PAGE, MADV_REMOVE), 0);
  EXPECT_LT(madvise(copy, PAGE, MADV_REMOVE), 0);
  EXPECT_TEXT(contents("file"), secret);
}

static int open_terminal(void) {
  int master = OK(open("/dev/ptmx", O_RDWR | O_NOCTTY));
  OK(unlockpt(master));
  return master;
}

TEST(another_users_terminal_with_a_reused_number) {
  OK(seteuid(USER));
  int own = open_terminal();
  const char* name = FORMAT("%s", ptsname(own));
  int kept = OK(open(name, O_PATH));
  OK(close(own));
  OK(seteuid(0));
  for (open_terminal(); !exists(name); open_terminal()) sleep_for(10 * MILLISECOND);
  become(USER);
  EXPECT(!MAY_FAIL(open(FORMAT("/proc/self/fd/%d", kept), O_RDWR | O_NOCTTY), EIO, EACCES));
}

TEST(another_users_system_v_objects) {
  int segment = OK(shmget(IPC_PRIVATE, PAGE, 0604));
  int queue = OK(msgget(IPC_PRIVATE, 0600));
  int semaphores = OK(semget(IPC_PRIVATE, 1, 0600));
  IN_CHILD {
    become(USER);
    long message[2] = {1};
    REFUSED(shmat(segment, NULL, 0));
    REFUSED(mprotect(OK(shmat(segment, NULL, SHM_RDONLY)), PAGE, READ_WRITE));
    REFUSED(shmctl(segment, IPC_RMID, NULL));
    REFUSED(msgsnd(queue, message, 1, 0));
    REFUSED(msgrcv(queue, message, 1, 0, IPC_NOWAIT));
    REFUSED(msgctl(queue, IPC_SET, &(struct msqid_ds){0}));
    REFUSED(semop(semaphores, &(struct sembuf){.sem_op = 1}, 1));
    REFUSED(semctl(semaphores, 0, GETVAL));
  }
  OK(shmctl(segment, IPC_RMID, NULL));
  OK(msgctl(queue, IPC_RMID, NULL));
  OK(semctl(semaphores, 0, IPC_RMID));
}

TEST(the_machine_is_roots) {
  become(USER);
  REFUSED(mount("tmpfs", ".", "tmpfs", 0, NULL));
  REFUSED(umount("/sys"));
  REFUSED(chroot("."));
  REFUSED(reboot(RB_DISABLE_CAD));
  REFUSED(sethostname("x", 1));
  REFUSED(clock_settime(CLOCK_REALTIME, DURATION(now_on(CLOCK_REALTIME))));
  REFUSED(syscall(SYS_timerfd_create, CLOCK_BOOTTIME_ALARM, 0));
  REFUSED(mknod("device", S_IFCHR | 0666, STAT("/dev/console").st_rdev));
  REFUSED(open("/proc/sysrq-trigger", O_WRONLY));
  REFUSED(open("/proc/sys/vm/drop_caches", O_WRONLY));
  REFUSED(open("/dev/console", O_RDONLY | O_NOCTTY));
  EXPECT_EQ(read_fault(KERNEL_ADDRESS), SIGSEGV);
}

TEST(no_kernel_address_in_proc) {
  static const char* const names[] = {"self/stat", "self/status", "self/maps", "stat", "meminfo"};
  become(USER);
  for (int index = 0; index < COUNT_OF(names); index++) {
    const char* text = contents(FORMAT("/proc/%s", names[index]));
    EXPECT(!strstr(text, "ffffffff8") && !strstr(text, " ffff8") && !strstr(text, "\nffff8") &&
           !strstr(text, "184466"));
  }
}

/* Whatever gets the pages that another user has just freed finds zeros in them. */
TEST(no_stale_bytes) {
  enum { SIZE = 4 * MIB };
  for (int round = 0; round < 4; round++) {
    IN_CHILD {
      become(OTHER_USER);
      EXPECT_EQ(write(open_with("old", ""), memset(map_private(SIZE), 's', SIZE), SIZE), SIZE);
      OK(unlink("old"));
    }
    int fd = OK(memfd_create("new", 0)); /* ramfs has no fallocate */
    if (round % 2) OK(fallocate(fd, 0, 0, SIZE / 2));
    for (long end = SIZE / 2 + 100; end < SIZE; end += PAGE) EXPECT_EQ(pwrite(fd, "", 1, end), 1);
    EXPECT_FILLED(map_file(fd, SIZE, MAP_SHARED), SIZE, 0);
    char* fresh = round % 2 ? map_shared(SIZE) : map_private(SIZE);
    for (long offset = 0; offset < SIZE; offset += PAGE) poke(fresh + offset, 0);
    EXPECT_FILLED(fresh, SIZE, 0);
  }
}

TEST(random_bytes_differ_after_fork_and_between_cpus) {
  enum { DRAWS = 16, WORDS = 64 };
  uint64_t(*words)[WORDS] = (void*)map_shared(sizeof *words * DRAWS);
  for (int draw = 0; draw < DRAWS; draw++) {
    IN_CHILD {
      pin_to_cpu(draw);
      EXPECT_EQ(getrandom(words[draw], sizeof *words, 0), sizeof *words);
    }
  }
  int ones = 0;
  for (int index = 0; index < DRAWS * WORDS; index++) {
    uint64_t word = words[index / WORDS][index % WORDS];
    ones += __builtin_popcountll(word);
    for (int other = 0; other < index; other++)
      EXPECT_NE(words[other / WORDS][other % WORDS], word);
  }
  EXPECT_LT(abs(ones - DRAWS * WORDS * 32), 1024); /* eight standard deviations */
}

enum { PLACES = 4 };

PROGRAM(tell_places) {
  const long places[PLACES] = {(long)&places, (long)map_private(PAGE), (long)sbrk(0),
                               (long)getauxval(AT_SYSINFO_EHDR)};
  EXPECT_EQ(write(STDIN_FILENO, places, sizeof places), sizeof places);
}

/* Finds the bits of each place that differ between runs, at a level of randomize_va_space. */
static void find_varying_bits(const char* level, long varying[PLACES]) {
  enum { RUNS = 24 };
  long first[PLACES], places[PLACES];
  const char* const setting = "/proc/sys/kernel/randomize_va_space";
  const char usual = *contents(setting);
  const int fd = OK(open(setting, O_WRONLY));
  OK(pwrite(fd, level, 1, 0));
  struct ends pipe = make_pipe(0);
  OK(dup2(pipe.writer, STDIN_FILENO));
  for (int run = 0; run < RUNS; run++) {
    IN_CHILD { execute(COMMAND("tell_places")); }
    EXPECT_EQ(read(pipe.reader, run ? places : first, sizeof places), sizeof places);
    for (int place = 0; run && place < PLACES; place++)
      varying[place] |= places[place] ^ first[place];
  }
  OK(pwrite(fd, &usual, 1, 0));
}

TEST(addresses_repeat_on_request) {
  long varying[PLACES] = {0};
  find_varying_bits("0", varying);
  EXPECT_FILLED(varying, sizeof varying, 0);
}

TEST(addresses_are_random) {
  long varying[PLACES] = {0};
  find_varying_bits("2", varying);
  static const int least_bits[PLACES] = {20, 14, 7, 8};
  for (int place = 0; place < PLACES; place++)
    EXPECT_GE(__builtin_popcountl(varying[place]), least_bits[place]);
}
