/* The files of /proc/net that list sockets. */
#include "tests/runner/network.h"
#include "tests/test.h"

/* The first line that holds the text, or an empty one. */
static const char* line_with(const char* path, const char* text) {
  static char line[256];
  FILE* file = fopen(path, "r");
  EXPECT(file);
  while (fgets(line, sizeof line, file) && !strstr(line, text)) continue;
  if (feof(file)) line[0] = '\0';
  OK(fclose(file));
  return line;
}

static const char* inode_of(int fd) {
  static char text[FORMAT_SIZE];
  return format_into(text, " %5lu", FSTAT(fd).st_ino);
}

static const char* inet_line(const char* path, int fd, int user) {
  return line_with(path, FORMAT(" %5d        0 %lu ", user, FSTAT(fd).st_ino));
}

TEST(tcp) {
  become(USER);
  int listener = loopback_listener(), port = port_of(listener);
  int client = connected_to(SOCK_STREAM, port);
  await_events(listener, POLLIN);
  const char* line = inet_line("/proc/net/tcp", listener, USER);
  EXPECT(strstr(line, FORMAT(": 0100007F:%04X 00000000:0000 0A 00000000:00000001 ", port)));
  EXPECT_EQ(strlen(line), 150);

  int server = OK(accept(listener, NULL, NULL));
  const char* ends = FORMAT(": 0100007F:%04X 0100007F:%04X ", port, port_of(client));
  PUT(client, "0123456789");
  await_events(server, POLLIN);
  EXPECT(strstr(inet_line("/proc/net/tcp", server, USER), FORMAT("%s01 00000000:0000000A", ends)));
  OK(close(client));
  await_events(server, POLLRDHUP);
  EXPECT(strstr(inet_line("/proc/self/net/tcp", server, USER), FORMAT("%s08 ", ends)));
}

TEST(udp) {
  int fd = loopback_socket(SOCK_DGRAM);
  const char* line = inet_line("/proc/net/udp", fd, 0);
  EXPECT(strstr(line, FORMAT(": 0100007F:%04X 00000000:0000 07 00000000:00000000 ", port_of(fd))));
  EXPECT_EQ(strlen(line), 128);
  EXPECT_TEXT(inet_line("/proc/net/udp6", fd, 0), "");
}

TEST(unix_sockets) {
  int listener = bound_socket(SOCK_STREAM, "server");
  OK(listen(listener, 1));
  struct ends pair = make_socket_pair(SOCK_SEQPACKET);
  OK(bind(pair.reader, (struct sockaddr*)&(struct sockaddr_un){AF_UNIX, "\0a\0b"}, 6));
  EXPECT_NE(
      *line_with("/proc/net/unix", FORMAT(" 00010000 0001 01%s server\n", inode_of(listener))), 0);
  EXPECT_NE(
      *line_with("/proc/net/unix", FORMAT(" 00000000 0005 03%s @a@b\n", inode_of(pair.reader))), 0);
  EXPECT_NE(*line_with("/proc/net/unix", FORMAT(" 0005 03%s\n", inode_of(pair.writer))), 0);
}

static long loopback_bytes(void) {
  return strtol(strchr(line_with("/proc/net/dev", "lo:"), ':') + 1, NULL, 10);
}

TEST(loopback_counts_traffic) {
  struct ends ends = make_connection();
  long before = loopback_bytes();
  PUT(ends.writer, repeated('x', 1000));
  await_events(ends.reader, POLLIN);
  EXPECT_GE(loopback_bytes() - before, 1000);
}
