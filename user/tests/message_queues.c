/* POSIX message queues. */
#include <mqueue.h>

#include "tests/test.h"

enum { SIZE = 16 };

static const char* queue_name(void) { return FORMAT("/queue-%d", test_process); }

/* It has room for two messages, and no name. */
static mqd_t new_queue(int flags) {
  const struct mq_attr attributes = {.mq_maxmsg = 2, .mq_msgsize = SIZE};
  const mqd_t queue = OK(mq_open(queue_name(), O_CREAT | O_EXCL | flags, 0600, &attributes));
  OK(mq_unlink(queue_name()));
  return queue;
}

static const char* next_message(mqd_t queue) {
  char text[SIZE];
  const int size = (int)OK(mq_receive(queue, text, SIZE, NULL));
  return FORMAT("%.*s", size, text);
}

TEST(higher_priority_comes_first) {
  const mqd_t queue = new_queue(O_RDWR | O_NONBLOCK);
  OK(mq_send(queue, "low", 3, 1));
  OK(mq_send(queue, "high", 4, 2));
  FAILS(mq_send(queue, "", 0, 0), EAGAIN);
  EXPECT_TEXT(next_message(queue), "high");
  OK(mq_send(queue, "later", 5, 1));
  EXPECT_TEXT(next_message(queue), "low");
  FAILS(mq_receive(queue, (char[SIZE]){0}, SIZE - 1, NULL), EMSGSIZE);
  FAILS(mq_receive(STDIN_FILENO, (char[SIZE]){0}, SIZE, NULL), EBADF);
}

TEST(receiver_waits) {
  const mqd_t queue = new_queue(O_RDWR);
  FAILS(mq_timedreceive(queue, (char[SIZE]){0}, SIZE, NULL, DURATION(SECOND)), ETIMEDOUT);
  CHILD(receiver) { EXPECT_TEXT(next_message(queue), "hello"); }
  await_state(receiver, 'S');
  OK(mq_send(queue, "hello", 5, 0));
  EXPECT_EXIT(receiver, 0);
}

TEST(first_message_is_announced_once) {
  const mqd_t queue = new_queue(O_RDWR);
  const struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  count_signal(SIGUSR1, 0);
  OK(mq_notify(queue, &event));
  FAILS(mq_notify(queue, &event), EBUSY);
  for (int round = 0; round < 2; round++) {
    OK(mq_send(queue, "a", 1, 0));
    EXPECT_TEXT(next_message(queue), "a");
  }
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT_EQ(last_delivery.si_code, SI_MESGQ);
}

TEST(other_users_keep_out) {
  OK(mq_open(queue_name(), O_CREAT | O_RDWR, 0600, NULL));
  IN_CHILD {
    become(USER);
    FAILS(mq_open(queue_name(), O_RDONLY), EACCES);
    FAILS(mq_unlink(queue_name()), EACCES);
  }
  OK(mq_unlink(queue_name()));
  FAILS(mq_open(queue_name(), O_RDONLY), ENOENT);
}
