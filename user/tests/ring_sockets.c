/* io_uring: sockets. */
#include "tests/rings.h"

#include "tests/runner/network.h"

static struct sockaddr_in loopback_at(int port) {
  return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

TEST(connection) {
  start_ring(0);
  int listener = loopback_listener();
  struct sockaddr_in server = loopback_at(port_of(listener)), peer = {0};
  socklen_t size = sizeof peer;
  QUEUE(1, ACCEPT, .fd = listener, .addr = AT(&peer), .addr2 = AT(&size));
  expect_pending();
  int client = RUN(SOCKET, .fd = AF_INET, .off = SOCK_STREAM);
  EXPECT_EQ(RUN(CONNECT, .fd = client, .addr = AT(&server), .off = sizeof server), 0);
  int accepted = RESULT(1);
  EXPECT_EQ(ntohs(peer.sin_port), port_of(client));

  char text[9] = "";
  QUEUE(1, RECV, .fd = accepted, BYTES(text, 2));
  expect_pending();
  EXPECT_EQ(RUN(SEND, .fd = client, BYTES("text", 4)), 4);
  struct completion completion = completion_of(1);
  EXPECT_EQ(completion.res, 2);
  EXPECT_EQ(completion.flags, IORING_CQE_F_SOCK_NONEMPTY);
  EXPECT_EQ(RUN(RECV, .fd = accepted, BYTES(text + 2, 6)), 2);
  EXPECT_TEXT(text, "text");
  EXPECT_EQ(RUN(RECV, .fd = accepted, BYTES(text, 8), .msg_flags = MSG_DONTWAIT), -EAGAIN);
  EXPECT_EQ(RUN(SHUTDOWN, .fd = client, .len = SHUT_WR), 0);
  EXPECT_EQ(RUN(RECV, .fd = accepted, BYTES(text, 8)), 0);
  EXPECT_EQ(RUN(SEND, .fd = client, BYTES("text", 4)), -EPIPE);
  EXPECT_EQ(RUN(RECV, .fd = 1, BYTES(text, 8)), -ENOTSOCK);
}

TEST(refused) {
  start_ring(0);
  struct sockaddr_in nobody = loopback_at(port_of(loopback_socket(SOCK_STREAM)));
  for (int flags = 0; flags <= SOCK_NONBLOCK; flags += SOCK_NONBLOCK) {
    int client = inet_socket(SOCK_STREAM | flags);
    EXPECT_EQ(RUN(CONNECT, .fd = client, .addr = AT(&nobody), .off = sizeof nobody), -ECONNREFUSED);
  }
}

TEST(all_of_a_long_message) {
  start_ring(0);
  struct ends pair = make_socket_pair(SOCK_STREAM);
  char *from = map_private(MIB), *to = map_private(MIB);
  for (long at = 0; at < MIB; at += 1000) from[at] = (char)(at / 1000);
  QUEUE(1, RECV, .fd = pair.reader, BYTES(to, MIB), .msg_flags = MSG_WAITALL);
  EXPECT_EQ(RUN(SEND, .fd = pair.writer, BYTES(from, MIB), .msg_flags = MSG_WAITALL), MIB);
  EXPECT_EQ(RESULT(1), MIB);
  EXPECT(memcmp(from, to, MIB) == 0);
}

TEST(messages) {
  start_ring(0);
  int receiver = loopback_socket(SOCK_DGRAM), sender = loopback_socket(SOCK_DGRAM);
  struct sockaddr_in to = loopback_at(port_of(receiver)), from = {0};
  char text[3] = "";
  struct msghdr in = {.msg_name = &from, .msg_namelen = sizeof from, .msg_iovlen = 1};
  struct msghdr out = {.msg_name = &to, .msg_namelen = sizeof to, .msg_iovlen = 1};
  in.msg_iov = &(struct iovec){text, 2};
  out.msg_iov = &(struct iovec){"text", 4};
  QUEUE(1, RECVMSG, .fd = receiver, .addr = AT(&in));
  expect_pending();
  EXPECT_EQ(RUN(SENDMSG, .fd = sender, .addr = AT(&out)), 4);
  EXPECT_EQ(RESULT(1), 2);
  EXPECT_TEXT(text, "te");
  EXPECT_EQ(in.msg_flags, MSG_TRUNC);
  EXPECT_EQ(ntohs(from.sin_port), port_of(sender));
}

TEST(multishot_accept) {
  start_ring(0);
  int listener = loopback_listener();
  QUEUE(1, ACCEPT, .fd = listener, .ioprio = IORING_ACCEPT_MULTISHOT);
  expect_pending();
  for (int count = 0; count < 3; count++) {
    PUT(connected_to(SOCK_STREAM, port_of(listener)), "x");
    struct completion completion = completion_of(1);
    EXPECT(completion.flags & IORING_CQE_F_MORE);
    EXPECT_TEXT(take(completion.res, 9), "x");
  }
  EXPECT_EQ(RUN(ASYNC_CANCEL, .fd = listener, .cancel_flags = IORING_ASYNC_CANCEL_FD), 0);
  EXPECT_EQ(RESULT(1), -ECANCELED);
}

TEST(multishot_receive) {
  start_ring(0);
  struct ends pair = make_socket_pair(SOCK_DGRAM);
  char room[2][8] = {""};
  struct io_uring_buf_ring* buffers = (void*)map_private(PAGE);
  struct io_uring_buf_reg group = {.ring_addr = AT(buffers), .ring_entries = 2, .bgid = 3};
  OK(register_with(&ring, IORING_REGISTER_PBUF_RING, &group, 1));
  FAILS(register_with(&ring, IORING_REGISTER_PBUF_RING, &group, 1), EEXIST);
  for (int id = 0; id < 2; id++) buffers->bufs[id] = (struct io_uring_buf){AT(room[id]), 8, id, 0};
  buffers->tail = 2;

  QUEUE(1, RECV, .fd = pair.reader, .ioprio = IORING_RECV_MULTISHOT, .flags = IOSQE_BUFFER_SELECT,
        .buf_group = 3);
  expect_pending();
  const char* texts[] = {"one", "two", "three"};
  for (int index = 0; index < 3; index++) PUT(pair.writer, texts[index]);
  for (int id = 0; id < 2; id++) {
    EXPECT_EQ(completion_of(1).flags,
              IORING_CQE_F_MORE | IORING_CQE_F_BUFFER | id << IORING_CQE_BUFFER_SHIFT);
    EXPECT_TEXT(room[id], texts[id]);
  }
  EXPECT_EQ(RESULT(1), -ENOBUFS);
  EXPECT_TEXT(take(pair.reader, 9), "three");
}

TEST(multishot_messages) {
  start_ring(0);
  int receiver = loopback_socket(SOCK_DGRAM), sender = connected_to(SOCK_DGRAM, port_of(receiver));
  struct {
    struct io_uring_recvmsg_out summary;
    struct sockaddr_in from;
    char text[4];
  } room[3] = {0};
  EXPECT_EQ(RUN(PROVIDE_BUFFERS, .fd = 3, BYTES(room, sizeof *room)), 0);
  struct msghdr shape = {.msg_namelen = sizeof room->from};
  QUEUE(1, RECVMSG, .fd = receiver, .addr = AT(&shape), .ioprio = IORING_RECV_MULTISHOT,
        .flags = IOSQE_BUFFER_SELECT);
  expect_pending();
  for (int id = 0; id < 2; id++) {
    PUT(sender, id ? "too long" : "ab");
    EXPECT_EQ(RESULT(1), sizeof *room - (id ? 0 : 2));
    EXPECT_EQ(room[id].summary.namelen, sizeof room->from);
    EXPECT_EQ(room[id].summary.payloadlen, id ? 4 : 2);
    EXPECT_EQ(room[id].summary.flags, id ? MSG_TRUNC : 0);
    EXPECT_EQ(ntohs(room[id].from.sin_port), port_of(sender));
    EXPECT(memcmp(room[id].text, id ? "to" : "ab", 2) == 0);
  }
}
