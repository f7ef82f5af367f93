/* The limits under /proc/sys, and what adjtimex keeps. */
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/timex.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

#define KERNEL(name) "/proc/sys/kernel/" name
#define FILES(name) "/proc/sys/fs/" name

static int count_objects(const char* path) {
  FILE* listed = open_stream(path);
  int count = -1;
  for (int each; (each = getc(listed)) != EOF;) count += each == '\n';
  return count;
}

TEST(pipes) {
  WITH_SETTING(FILES("pipe-max-size"), "5000") IN_CHILD {
    EXPECT_TEXT(contents(FILES("pipe-max-size")), "8192\n");
    OK(fcntl(make_pipe(0).writer, F_SETPIPE_SZ, MIB));
    become(USER);
    int fd = make_pipe(0).writer;
    EXPECT_EQ(fcntl(fd, F_GETPIPE_SZ), 8192);
    FAILS(fcntl(fd, F_SETPIPE_SZ, 8193), EPERM);
    FAILS(open(FILES("pipe-max-size"), O_WRONLY), EACCES);
  }
  FAILS(write_setting(FILES("pipe-max-size"), "-1"), EINVAL);
  FAILS(write_setting(FILES("pipe-max-size"), "many"), EINVAL);
}

TEST(descriptors) {
  WITH_SETTING(FILES("nr_open"), "2000") {
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 2001}), EPERM);
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 2000}));
  }
  FAILS(write_setting(FILES("nr_open"), "1"), EINVAL);
}

TEST(system_v_messages) {
  int others = count_objects("/proc/sysvipc/msg");
  struct {
    long type;
    char text[20000];
  } message = {.type = 1};
  WITH_SETTING(KERNEL("msgmni"), FORMAT("%d", others + 1))
  WITH_SETTING(KERNEL("msgmnb"), "30000") WITH_SETTING(KERNEL("msgmax"), "19000") {
    int id = OK(msgget(IPC_PRIVATE, 0600));
    FAILS(msgget(IPC_PRIVATE, 0600), ENOSPC);
    FAILS(msgsnd(id, &message, 19001, IPC_NOWAIT), EINVAL);
    OK(msgsnd(id, &message, 19000, IPC_NOWAIT));
    FAILS(msgsnd(id, &message, 11001, IPC_NOWAIT), EAGAIN);
    EXPECT_EQ(msgrcv(id, &message, sizeof message.text, 0, 0), 19000);
    OK(msgctl(id, IPC_RMID, NULL));
    OK(msgctl(OK(msgget(IPC_PRIVATE, 0600)), IPC_RMID, NULL));
  }
}

TEST(semaphores) {
  WITH_SETTING(KERNEL("sem"), "250 400 2 128") {
    EXPECT_TEXT(contents(KERNEL("sem")), "250\t400\t2\t128\n");
    FAILS(semget(IPC_PRIVATE, 251, 0600), EINVAL);
    int id = OK(semget(IPC_PRIVATE, 250, 0600));
    FAILS(semget(IPC_PRIVATE, 151, 0600), ENOSPC);
    FAILS(semop(id, (struct sembuf[3]){{0, 0, 0}}, 3), E2BIG);
    OK(semop(id, (struct sembuf[2]){{0, 0, 0}}, 2));
    OK(semctl(id, 0, IPC_RMID));
  }
}

TEST(shared_memory) {
  WITH_SETTING(KERNEL("shmmax"), "1048576") WITH_SETTING(KERNEL("shmall"), "400") {
    FAILS(shmget(IPC_PRIVATE, MIB + 1, 0600), EINVAL);
    int id = OK(shmget(IPC_PRIVATE, MIB, 0600));
    FAILS(shmget(IPC_PRIVATE, MIB, 0600), ENOSPC);
    WITH_SETTING(KERNEL("shmmni"), "1") { FAILS(shmget(IPC_PRIVATE, 1, 0600), ENOSPC); }
    OK(shmctl(id, IPC_RMID, NULL));
  }
}

static mqd_t open_queue(const char* name, struct mq_attr* attributes) {
  return mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, attributes);
}

TEST(posix_queues) {
  WITH_SETTING(FILES("mqueue/msg_max"), "20")
  WITH_SETTING(FILES("mqueue/msg_default"), "30")
  WITH_SETTING(FILES("mqueue/msgsize_max"), "256")
  WITH_SETTING(FILES("mqueue/queues_max"), "1") IN_CHILD {
    become(USER);
    FAILS(open_queue("/limited", &(struct mq_attr){.mq_maxmsg = 21, .mq_msgsize = 1}), EINVAL);
    struct mq_attr given;
    OK(mq_getattr(OK(open_queue("/limited", NULL)), &given));
    EXPECT_EQ(given.mq_maxmsg, 20);
    EXPECT_EQ(given.mq_msgsize, 256);
    FAILS(open_queue("/another", NULL), ENOSPC);
    OK(mq_unlink("/limited"));
  }
  FAILS(write_setting(FILES("mqueue/msg_max"), "0"), EINVAL);
}

TEST(taints_only_accumulate) {
  enum { BY_USER = 64 };
  OK(write_setting(KERNEL("tainted"), "64"));
  OK(write_setting(KERNEL("tainted"), "0"));
  EXPECT(number_at(KERNEL("tainted"), 1) & BY_USER);
}

static long adjust(struct timex* request) { return syscall(SYS_adjtimex, request); }

TEST(error_of_the_clock) {
  struct timex state = {.modes = ADJ_STATUS | ADJ_MAXERROR | ADJ_ESTERROR, .esterror = 7};
  EXPECT_EQ(adjust(&state), TIME_OK);
  state = (struct timex){0};
  EXPECT_EQ(syscall(SYS_clock_adjtime, CLOCK_REALTIME, &state), TIME_OK);
  EXPECT_EQ(state.esterror, 7);
  EXPECT_EQ(state.tick, 10000);
  EXPECT_LE(state.time.tv_sec, now_on(CLOCK_REALTIME) / SECOND);
  EXPECT_EQ(adjust(&(struct timex){.modes = ADJ_STATUS, .status = STA_UNSYNC}), TIME_ERROR);
  FAILS(adjust(&(struct timex){.modes = ADJ_TICK, .tick = 1}), EINVAL);
  FAILS(adjust(NULL), EFAULT);
  FAILS(syscall(SYS_clock_adjtime, CLOCK_MONOTONIC, &state), EOPNOTSUPP);
  FAILS(syscall(SYS_clock_adjtime, 99, &state), EINVAL);
  become(USER);
  OK(adjust(&(struct timex){.modes = ADJ_OFFSET_SS_READ}));
  FAILS(adjust(&(struct timex){.modes = ADJ_ESTERROR}), EPERM);
}

TEST(stepping_the_clock) {
  enum { HOUR = 3600 };
  long before = now_on(CLOCK_REALTIME);
  OK(adjust(&(struct timex){.modes = ADJ_SETOFFSET, .time = {HOUR, 0}}));
  EXPECT_GE(now_on(CLOCK_REALTIME) - before, HOUR * SECOND);
  OK(adjust(&(struct timex){.modes = ADJ_SETOFFSET, .time = {-HOUR, 0}}));
  EXPECT_LT(now_on(CLOCK_REALTIME) - before, HOUR * SECOND);
  FAILS(adjust(&(struct timex){.modes = ADJ_SETOFFSET, .time = {0, -1}}), EINVAL);
  FAILS(adjust(&(struct timex){.modes = ADJ_SETOFFSET, .time = {LONG_MAX, 0}}), EINVAL);
}
