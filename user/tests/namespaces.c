/* Making and joining namespaces, and those for names and for IPC. */
#include <mqueue.h>
#include <sched.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/utsname.h>

#include "tests/runner/mounts.h"
#include "tests/runner/privileges.h"
#include "tests/test.h"

enum { KEY = 0x4e53, EVERY_KIND = CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID };

static const char* host_name(void) {
  static struct utsname names;
  OK(uname(&names));
  return names.nodename;
}

static int open_namespace(pid_t pid, const char* kind) {
  return OK(open(FORMAT("/proc/%d/ns/%s", pid, kind), O_RDONLY));
}

TEST(host_name_is_private) {
  OK(unshare(CLONE_NEWUTS));
  OK(sethostname("outer", 5));
  int outer = open_namespace(getpid(), "uts");
  IN_CHILD {
    OK(unshare(CLONE_NEWUTS));
    EXPECT_TEXT(host_name(), "outer");
    OK(sethostname("inner", 5));
    EXPECT_TEXT(contents("/proc/sys/kernel/hostname"), "inner\n");
    EXPECT_NE(STAT("/proc/self/ns/uts").st_ino, FSTAT(outer).st_ino);
    OK(setns(outer, CLONE_NEWUTS));
    EXPECT_TEXT(host_name(), "outer");
  }
  EXPECT_TEXT(host_name(), "outer");
  EXPECT_TEXT(link_target("/proc/self/ns/uts"), FORMAT("uts:[%lu]", FSTAT(outer).st_ino));
}

TEST(mounted_file_keeps_one_alive) {
  make_file("kept", "");
  IN_CHILD {
    OK(unshare(CLONE_NEWUTS));
    OK(sethostname("kept", 4));
    OK(BIND("/proc/self/ns/uts", "kept", 0));
  }
  int fd = OK(open("kept", O_RDONLY));
  OK(umount2("kept", MNT_DETACH));
  OK(setns(fd, 0));
  EXPECT_TEXT(host_name(), "kept");
}

TEST(ipc_objects_are_private) {
  OK(unshare(CLONE_NEWIPC));
  int outer = open_namespace(getpid(), "ipc");
  int queue = OK(msgget(KEY, IPC_CREAT | 0600)), set = OK(semget(KEY, 1, IPC_CREAT | 0600));
  char* memory = OK(shmat(OK(shmget(KEY, PAGE, IPC_CREAT | 0600)), NULL, 0));
  OK(mq_open("/queue", O_CREAT | O_RDWR, 0600, NULL));
  OK(semop(set, &(struct sembuf){0, 1, SEM_UNDO}, 1));

  OK(unshare(CLONE_NEWIPC));
  FAILS(msgget(KEY, 0), ENOENT);
  FAILS(semget(KEY, 0, 0), ENOENT);
  FAILS(shmget(KEY, 0, 0), ENOENT);
  FAILS(msgctl(queue, IPC_RMID, NULL), EINVAL);
  FAILS(mq_open("/queue", O_RDWR), ENOENT);
  EXPECT_TEXT(strchr(contents("/proc/sysvipc/shm"), '\n'), "\n");

  OK(setns(outer, CLONE_NEWIPC));
  EXPECT_EQ(msgget(KEY, 0), queue);
  EXPECT_EQ(semctl(set, 0, GETVAL), 0);
  OK(mq_open("/queue", O_RDWR));

  OK(close(outer));
  OK(unshare(CLONE_NEWIPC));
  sleep_for(50 * MILLISECOND);
  poke(memory, 1);
  OK(shmdt(memory));
}

TEST(several_through_a_pidfd) {
  struct ends ready = make_pipe(0);
  pid_t child = OK(syscall(SYS_clone, EVERY_KIND | SIGCHLD, 0, 0, 0, 0));
  if (is_child(child)) {
    OK(sethostname("all", 3));
    PUT(ready.writer, "x");
    sleep_for_ever();
  }
  take(ready.reader, 1);
  int pidfd = OK(syscall(SYS_pidfd_open, child, 0));
  FAILS(setns(pidfd, 0), EINVAL);
  OK(setns(pidfd, CLONE_NEWUTS | CLONE_NEWNS));
  EXPECT_TEXT(host_name(), "all");
  EXPECT_EQ(STAT("/proc/self/ns/mnt").st_ino, FSTAT(open_namespace(child, "mnt")).st_ino);
  EXPECT_NE(STAT("/proc/self/ns/ipc").st_ino, FSTAT(open_namespace(child, "ipc")).st_ino);
  kill_and_reap(child);
}

TEST(bad_requests) {
  FAILS(setns(CLOSED_FD, 0), EBADF);
  FAILS(setns(open_with("file", ""), 0), EINVAL);
  FAILS(setns(open_namespace(getpid(), "uts"), CLONE_NEWIPC), EINVAL);
  FAILS(syscall(SYS_clone, CLONE_NEWNS | CLONE_FS, 0, 0, 0, 0), EINVAL);
  FAILS(syscall(SYS_clone, CLONE_NEWIPC | CLONE_SYSVSEM, 0, 0, 0, 0), EINVAL);
}

TEST(only_for_the_privileged) {
  int own = open_namespace(getpid(), "uts"), mounts = open_namespace(getpid(), "mnt");
  IN_CHILD {
    become_with(USER, CAP(SYS_ADMIN));
    OK(setns(own, 0));
    FAILS(setns(mounts, 0), EPERM);
    FAILS(open(FORMAT("/proc/%d/ns/uts", test_process), O_RDONLY), EACCES);
    FAILS(setns(OK(syscall(SYS_pidfd_open, test_process, 0)), CLONE_NEWUTS), EPERM);
  }
  become_with(USER, ALL_CAPABILITIES & ~CAP(SYS_ADMIN));
  FAILS(setns(own, 0), EPERM);
  for (int flag = 1; flag <= CLONE_NEWPID; flag <<= 1) {
    if (!(flag & EVERY_KIND)) continue;
    FAILS(unshare(flag), EPERM);
    FAILS(syscall(SYS_clone, flag | SIGCHLD, 0, 0, 0, 0), EPERM);
  }
}
