/* Who gets a message, in System V's queues and in POSIX's, and what the latter cost their user. */
#include <mqueue.h>
#include <sys/msg.h>

#include "tests/test.h"

struct message {
  long type;
  char text[8];
};

TEST(go_to_a_waiting_receiver) {
  int queue = OK(msgget(IPC_PRIVATE, 0600));
  struct message got;
  CHILD(narrow) { FAILS(msgrcv(queue, &got, 1, 0, 0), E2BIG); }
  await_state(narrow, 'S');
  CHILD(receiver) { EXPECT_EQ(msgrcv(queue, &got, 8, -5, 0), 3); }
  await_state(receiver, 'S');
  OK(msgsnd(queue, &(struct message){5, "abc"}, 3, 0));
  FAILS(msgrcv(queue, &got, 8, 0, IPC_NOWAIT), ENOMSG);
  EXPECT_EXIT(narrow, 0);
  EXPECT_EXIT(receiver, 0);
  OK(msgctl(queue, IPC_RMID, NULL));
}

TEST(can_be_copied) {
  enum { COPY = 040000 };
  int queue = OK(msgget(IPC_PRIVATE, 0600));
  struct message got = {0};
  OK(msgsnd(queue, &(struct message){1, "one"}, 4, 0));
  OK(msgsnd(queue, &(struct message){7, "two"}, 4, 0));
  FAILS(msgrcv(queue, &got, 8, 1, COPY), EINVAL);
  FAILS(msgrcv(queue, &got, 8, 2, COPY | IPC_NOWAIT), ENOMSG);
  EXPECT_EQ(msgrcv(queue, &got, 8, 1, COPY | IPC_NOWAIT), 4);
  EXPECT_TEXT(got.text, "two");
  EXPECT_EQ(msgrcv(queue, &got, 8, 7, IPC_NOWAIT), 4);
  OK(msgctl(queue, IPC_RMID, NULL));
}

/* It has no name, and holds one message. */
static mqd_t open_queue(long size) {
  const char* name = FORMAT("/ipc_messages%d", getpid());
  mqd_t queue =
      mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = size});
  if (queue >= 0) OK(mq_unlink(name));
  return queue;
}

TEST(and_room_are_handed_over) {
  const struct timespec past = {0};
  mqd_t queue = OK(open_queue(8));
  char text[8];
  CHILD(receiver) { EXPECT_EQ(mq_receive(queue, text, 8, NULL), 1); }
  await_state(receiver, 'S');
  OK(mq_send(queue, "a", 1, 0));
  FAILS(mq_timedreceive(queue, text, 8, NULL, &past), ETIMEDOUT);
  EXPECT_EXIT(receiver, 0);

  OK(mq_send(queue, "bb", 2, 0));
  CHILD(sender) { OK(mq_send(queue, "ccc", 3, 0)); }
  await_state(sender, 'S');
  EXPECT_EQ(mq_receive(queue, text, 8, NULL), 2);
  FAILS(mq_timedsend(queue, "d", 1, 0, &past), ETIMEDOUT);
  EXPECT_TEXT(take(queue, 99), "QSIZE:3          NOTIFY:0     SIGNO:0     NOTIFY_PID:0     \n");
  EXPECT_EXIT(sender, 0);
}

TEST(queues_count_against_their_user) {
  enum { SIZE = 1000, COST = SIZE + 96 };
  set_limit(RLIMIT_MSGQUEUE, 2L * COST);
  become(OTHER_USER);
  mqd_t first = OK(open_queue(SIZE));
  FAILS(open_queue(SIZE + 1), EMFILE);
  OK(open_queue(SIZE));
  IN_CHILD { FAILS(open_queue(1), EMFILE); }
  OK(mq_close(first));
  OK(open_queue(SIZE));
}
