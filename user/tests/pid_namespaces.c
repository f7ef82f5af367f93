/* PID namespaces: what a process sees from within, and the duties of its init. */
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/reboot.h>
#include <sys/shm.h>
#include <sys/uio.h>

#include "tests/runner/mounts.h"
#include "tests/runner/network.h"
#include "tests/runner/privileges.h"
#include "tests/runner/proc.h"
#include "tests/test.h"

/* Runs the block as the init of a new namespace, which has a /proc of its own. */
#define INIT(pid)               \
  const pid_t pid = new_init(); \
  for (; is_child(pid); _exit(0))

static pid_t new_init(void) {
  int own = OK(open("/proc/self/ns/pid", O_RDONLY));
  OK(unshare(CLONE_NEWPID));
  pid_t pid = OK(fork());
  if (is_child(pid)) {
    OK(unshare(CLONE_NEWNS));
    OK(mount("proc", "/proc", "proc", 0, NULL));
  } else {
    OK(setns(own, CLONE_NEWPID));
  }
  OK(close(own));
  return pid;
}

static void* own_thread_id(void*) { return (void*)syscall(SYS_gettid); }

TEST(first_process_is_init) {
  INIT(init) {
    EXPECT_EQ(getpid(), 1);
    EXPECT_EQ(own_thread_id(NULL), 1);
    EXPECT_EQ(getppid(), 0);
    EXPECT_EQ(getpgrp(), 0);
    EXPECT_EQ(setsid(), 1);
    EXPECT_GT(join_thread(start_thread(own_thread_id, NULL)), 1);
    OK(syscall(SYS_sched_getscheduler, 1));
    IN_CHILD {
      EXPECT_EQ(getppid(), 1);
      EXPECT_EQ(getsid(0), 1);
      OK(setpgid(0, 0));
      OK(setpgid(0, 1));
      EXPECT_EQ(getpgid(0), 1);
    }
  }
  EXPECT_EXIT(init, 0);
}

TEST(proc_shows_only_its_own) {
  struct ends ready = make_pipe(0);
  INIT(init) {
    EXPECT_TEXT(link_target("/proc/self"), "1");
    EXPECT_EQ(stat_field("/proc/1/stat", 4), 0);
    EXPECT_TEXT(listing("/proc/1/task"), "1");
    int count = 0;
    DIR* top = open_directory("/proc");
    for (struct dirent* entry; (entry = readdir(top));) count += atoi(entry->d_name) > 0;
    EXPECT_EQ(count, 1);
    IN_CHILD { EXPECT_EQ(number_after("/proc/self/status", "PPid:"), 1); }
    PUT(ready.writer, "x");
    sleep_for_ever();
  }
  OK(close(ready.writer));
  EXPECT_TEXT(take(ready.reader, 1), "x");
  EXPECT(strstr(contents(FORMAT("/proc/%d/status", init)), FORMAT("NSpid:\t%d\t1\n", init)));
  FAILS(open(FORMAT("/proc/%d/root/proc/self", init), O_RDONLY), ENOENT);
  kill_and_reap(init);
}

TEST(outsiders_cannot_be_named) {
  int pidfd = OK(syscall(SYS_pidfd_open, getpid(), 0));
  INIT(init) {
    char byte;
    struct iovec place = {&byte, 1};
    FAILS(kill(test_process, 0), ESRCH);
    FAILS(kill(-test_process, 0), ESRCH);
    FAILS(kill(-1, 0), ESRCH);
    FAILS(syscall(SYS_tkill, test_process, 0), ESRCH);
    FAILS(getsid(test_process), ESRCH);
    FAILS(setpriority(PRIO_PGRP, test_process, 0), ESRCH);
    FAILS(prlimit(test_process, RLIMIT_CORE, NULL, NULL), ESRCH);
    FAILS(process_vm_readv(test_process, &place, 1, &place, 1, 0), ESRCH);
    FAILS(ptrace(PTRACE_SEIZE, test_process, 0, 0), ESRCH);
    FAILS(syscall(SYS_pidfd_open, test_process, 0), ESRCH);
    FAILS(fcntl(pidfd, F_SETOWN, test_process), ESRCH);
    FAILS(syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0), EINVAL);
    FAILS(setns(pidfd, CLONE_NEWPID), EINVAL);
    EXPECT(!exists(FORMAT("/proc/%d", test_process)));
  }
  EXPECT_EXIT(init, 0);
}

static pid_t next_sender(void) {
  siginfo_t info;
  OK(sigwaitinfo(SIGNALS(SIGUSR1), &info));
  return info.si_pid;
}

TEST(ids_are_translated_at_the_edge) {
  struct ends sockets = make_socket_pair(SOCK_DGRAM);
  set_option(sockets.reader, SOL_SOCKET, SO_PASSCRED, 1);
  int file = open_with("file", "");
  struct flock lock = {.l_type = F_WRLCK};
  OK(fcntl(file, F_SETLK, &lock));
  block(SIGUSR1);
  INIT(init) {
    struct ucred peer;
    struct shmid_ds segment;
    EXPECT_EQ(next_sender(), 0);
    IN_CHILD { OK(kill(1, SIGUSR1)); }
    EXPECT_GT(next_sender(), 1);
    OK(raise(SIGUSR1));
    EXPECT_EQ(next_sender(), 1);
    OK(getsockopt(sockets.writer, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
    EXPECT_EQ(peer.pid, 0);
    OK(fcntl(file, F_GETLK, &lock));
    EXPECT_EQ(lock.l_pid, 0);
    OK(unshare(CLONE_NEWIPC));
    OK(shmctl(OK(shmget(IPC_PRIVATE, PAGE, 0600)), IPC_STAT, &segment));
    EXPECT_EQ(segment.shm_cpid, 1);
    PUT(sockets.writer, "x");
    next_sender();
  }
  OK(kill(init, SIGUSR1));
  struct {
    struct cmsghdr header;
    struct ucred sender;
  } control;
  OK(recvmsg(sockets.reader,
             &(struct msghdr){.msg_control = &control, .msg_controllen = sizeof control}, 0));
  EXPECT_EQ(control.sender.pid, init);
  OK(kill(init, SIGUSR1));
  EXPECT_EXIT(init, 0);
}

static pthread_mutex_t mutex;
static void* lock_and_unlock(void*) {
  RETURNS(pthread_mutex_lock(&mutex), 0);
  RETURNS(pthread_mutex_unlock(&mutex), 0);
  return NULL;
}

TEST(init_can_own_a_futex) {
  INIT(init) {
    pthread_mutexattr_t attributes = {0};
    RETURNS(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT), 0);
    RETURNS(pthread_mutex_init(&mutex, &attributes), 0);
    RETURNS(pthread_mutex_lock(&mutex), 0);
    pthread_t thread = start_thread(lock_and_unlock, NULL);
    sleep_for(20 * MILLISECOND);
    RETURNS(pthread_mutex_unlock(&mutex), 0);
    lock_and_unlock(NULL);
    join_thread(thread);
  }
  EXPECT_EXIT(init, 0);
}

TEST(init_can_be_traced_from_within) {
  INIT(init) {
    IN_CHILD {
      int status;
      OK(ptrace(PTRACE_SEIZE, 1, 0, 0));
      OK(ptrace(PTRACE_INTERRUPT, 1, 0, 0));
      EXPECT_EQ(waitpid(1, &status, __WALL), 1);
      OK(ptrace(PTRACE_DETACH, 1, 0, 0));
    }
  }
  EXPECT_EXIT(init, 0);
}

TEST(init_is_shielded_only_from_within) {
  struct ends ready = make_pipe(0);
  INIT(init) {
    IN_CHILD { OK(kill(1, SIGKILL) ?: kill(1, SIGSTOP) ?: kill(1, SIGTERM)); }
    OK(raise(SIGKILL));
    PUT(ready.writer, "x");
    sleep_for_ever();
  }
  OK(close(ready.writer));
  EXPECT_TEXT(take(ready.reader, 1), "x");
  OK(kill(init, SIGTERM));
  OK(kill(init, SIGSTOP));
  EXPECT_STOPPED(init, SIGSTOP);
  kill_and_reap(init);
}

TEST(init_adopts_orphans) {
  OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
  INIT(init) {
    IN_CHILD {
      if (is_child(OK(fork()))) {
        while (getppid() != 1) sched_yield();
        _exit(7);
      }
    }
    EXPECT_EXIT(-1, 7);
  }
  EXPECT_EXIT(init, 0);
}

TEST(end_of_init_ends_all) {
  struct ends alive = make_pipe(O_NONBLOCK);
  OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
  INIT(init) {
    INIT(nested) {
      for (int i = 0; i < 3; i++) fork();
      sleep_for_ever();
    }
    if (is_child(OK(fork()))) {
      for (;;) IN_CHILD {
        }
    }
    sleep_for(20 * MILLISECOND);
    _exit(3);
  }
  OK(close(alive.writer));
  EXPECT_EXIT(init, 3);
  EXPECT_EQ(read(alive.reader, &(char){0}, 1), 0);
  FAILS(wait(NULL), ECHILD);
}

TEST(visitor_stays_its_parents) {
  INIT(init) { sleep_for_ever(); }
  OK(setns(OK(open(FORMAT("/proc/%d/ns/pid", init), O_RDONLY)), CLONE_NEWPID));
  EXPECT_EQ(getpid(), test_process);
  RETURNS(pthread_create(&(pthread_t){0}, NULL, own_thread_id, NULL), EAGAIN);
  IN_CHILD { EXPECT_EQ(getppid(), 0); }
  CHILD(visitor) { sleep_for_ever(); }
  OK(kill(init, SIGKILL));
  EXPECT_KILLED(visitor, SIGKILL);
  EXPECT_KILLED(init, SIGKILL);
  FAILS(fork(), ENOMEM);
}

TEST(reboot_ends_only_the_namespace) {
  INIT(init) {
    EXPECT_EQ(getpid(), 1);
    reboot(RB_AUTOBOOT);
  }
  EXPECT_KILLED(init, SIGHUP);
}

PROGRAM(expect_confined) {
  EXPECT_EQ(geteuid(), 0);
  FAILS(kill(atoi(arguments[0]), 0), ESRCH);
}

TEST(set_id_program_stays_inside) {
  copy_program("program", 0, 04755);
  INIT(init) {
    become(USER);
    OK(execv("program", COMMAND("expect_confined", FORMAT("%d", test_process))));
  }
  EXPECT_EXIT(init, 0);
}
