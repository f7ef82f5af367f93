/* How `ipcs` finds System V objects. The machine may have others besides the test's own. */
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "tests/test.h"

/* The index at which `ask` gives the identifier. */
#define INDEX_OF(id, highest, ask)                      \
  ({                                                    \
    int index = highest;                                \
    for (; (ask) != (id); index--) EXPECT_GT(index, 0); \
    index;                                              \
  })

TEST(segments_are_listed) {
  struct shm_info before, after;
  OK(shmctl(0, SHM_INFO, (void*)&before));
  int id = OK(shmget(IPC_PRIVATE, 3 * PAGE, 0600));
  poke(OK(shmat(id, NULL, 0)), 1);
  OK(shmctl(id, IPC_RMID, NULL));
  int highest = OK(shmctl(0, SHM_INFO, (void*)&after));
  EXPECT_EQ(after.used_ids, before.used_ids + 1);
  EXPECT_EQ(after.shm_tot, before.shm_tot + 3);
  EXPECT_EQ(after.shm_rss, before.shm_rss + 1);

  struct shminfo limits;
  EXPECT_EQ(shmctl(0, IPC_INFO, (void*)&limits), highest);
  EXPECT_EQ(limits.shmmni, 4096);

  struct shmid_ds status;
  int found = INDEX_OF(id, highest, shmctl(index, SHM_STAT, &status));
  EXPECT_EQ(status.shm_segsz, 3 * PAGE);
  EXPECT_EQ(status.shm_nattch, 1);
  FAILS(shmctl(highest + 1, SHM_STAT, &status), EINVAL);
  FAILS(shmctl(-1, SHM_STAT, &status), EINVAL);
  become(USER);
  FAILS(shmctl(found, SHM_STAT, &status), EACCES);
  EXPECT_EQ(shmctl(found, SHM_STAT_ANY, &status), id);
}

TEST(semaphores_are_listed) {
  struct seminfo before, after;
  OK(semctl(0, 0, SEM_INFO, &before));
  int id = OK(semget(IPC_PRIVATE, 5, 0600));
  int highest = OK(semctl(0, 0, SEM_INFO, &after));
  EXPECT_EQ(after.semusz, before.semusz + 1);
  EXPECT_EQ(after.semaem, before.semaem + 5);
  EXPECT_EQ(after.semvmx, 32767);

  struct semid_ds status;
  int found = INDEX_OF(id, highest, semctl(index, 0, SEM_STAT, &status));
  EXPECT_EQ(status.sem_nsems, 5);
  OK(semctl(id, 0, IPC_RMID));
  FAILS(semctl(found, 0, SEM_STAT, &status), EINVAL);
}

TEST(queues_are_listed) {
  struct msginfo before, after;
  OK(msgctl(0, MSG_INFO, (void*)&before));
  int id = OK(msgget(IPC_PRIVATE, 0600));
  OK(msgsnd(id, (long[]){1, 0}, 7, 0));
  int highest = OK(msgctl(0, MSG_INFO, (void*)&after));
  EXPECT_EQ(after.msgpool, before.msgpool + 1);
  EXPECT_EQ(after.msgmap, before.msgmap + 1);
  EXPECT_EQ(after.msgtql, before.msgtql + 7);

  struct msqid_ds status;
  int found = INDEX_OF(id, highest, msgctl(index, MSG_STAT, &status));
  EXPECT_EQ(status.msg_cbytes, 7);
  OK(msgctl(id, IPC_RMID, NULL));
  FAILS(msgctl(found, MSG_STAT, &status), EINVAL);
}

static bool lists(const char* kind, const char* text) {
  return strstr(contents(FORMAT("/proc/sysvipc/%s", kind)), text);
}

TEST(proc_lists_them_all) {
  int queue = OK(msgget(IPC_PRIVATE, 0640)), set = OK(semget(IPC_PRIVATE, 3, 0604));
  int segment = OK(shmget(IPC_PRIVATE, 5000, 0600));
  OK(shmat(segment, NULL, 0));
  OK(shmctl(segment, IPC_RMID, NULL));
  OK(msgsnd(queue, (long[]){1, 0}, 7, 0));
  EXPECT(lists("msg", FORMAT("0 %10d   640           7          1 %5d     0 ", queue, getpid())));
  EXPECT(lists("sem", FORMAT("0 %10d   604          3     0     0     0     0          0 ", set)));
  EXPECT(
      lists("shm", FORMAT("0 %10d  1600 %21d %5d %5d      1 ", segment, 5000, getpid(), getpid())));
  OK(msgctl(queue, IPC_RMID, NULL));
  OK(semctl(set, 0, IPC_RMID));
}

TEST(locked_segments_count_against_their_user) {
  set_limit(RLIMIT_MEMLOCK, 3 * PAGE);
  become(OTHER_USER);
  int first = OK(shmget(IPC_PRIVATE, 2 * PAGE, 0600)),
      second = OK(shmget(IPC_PRIVATE, 2 * PAGE, 0600));
  OK(shmctl(first, SHM_LOCK, NULL));
  FAILS(shmctl(second, SHM_LOCK, NULL), ENOMEM);
  OK(shmctl(first, SHM_UNLOCK, NULL));
  OK(shmctl(second, SHM_LOCK, NULL));
  OK(shmctl(second, SHM_UNLOCK, NULL));
  OK(shmctl(first, IPC_RMID, NULL));
  OK(shmctl(second, IPC_RMID, NULL));
}

static long attachments(int id) {
  struct shmid_ds status;
  OK(shmctl(id, IPC_STAT, &status));
  return status.shm_nattch;
}

TEST(attachments_follow_fork_and_exit) {
  int id = OK(shmget(IPC_PRIVATE, 2 * PAGE, 0600));
  char* memory = OK(shmat(id, NULL, 0));
  OK(shmctl(id, IPC_RMID, NULL));
  for (int round = 0; round < 20; round++) {
    IN_CHILD { EXPECT_EQ(attachments(id), 2); }
    EXPECT_EQ(attachments(id), 1);
  }
  OK(munmap(memory, PAGE));
  EXPECT_EQ(attachments(id), 1);
  FAILS(shmdt(memory + PAGE), EINVAL);
  OK(shmdt(memory));
  FAILS(shmat(id, NULL, 0), EINVAL);
}

TEST(many_keys_are_told_apart) {
  enum { KEYS = 1500 };
  static int ids[KEYS];
  const key_t first = getpid() << 12 | 1;
  for (int i = 0; i < KEYS; i++) ids[i] = OK(msgget(first + i, IPC_CREAT | IPC_EXCL | 0600));
  for (int i = 0; i < KEYS; i += 2) OK(msgctl(ids[i], IPC_RMID, NULL));
  for (int i = 0; i < KEYS; i += 2) {
    FAILS(msgget(first + i, 0), ENOENT);
    EXPECT_EQ(msgget(first + i + 1, 0), ids[i + 1]);
    OK(msgctl(ids[i + 1], IPC_RMID, NULL));
  }
}
