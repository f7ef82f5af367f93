#include <stdarg.h>

#include "tests/test.h"

static _Thread_local char text[4 * PAGE];

char* format_into(char* buffer, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(buffer, FORMAT_SIZE, format, arguments);
  va_end(arguments);
  EXPECT_LT(length, FORMAT_SIZE);
  return buffer;
}

const char* repeated(char letter, size_t length) {
  EXPECT_LT(length, sizeof text);
  text[length] = '\0';
  return memset(text, letter, length);
}

int open_with(const char* path, const char* new_text) {
  int fd = OK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0666));
  EXPECT_EQ(pwrite(fd, new_text, strlen(new_text), 0), strlen(new_text));
  return fd;
}

void make_file(const char* path, const char* new_text) { OK(close(open_with(path, new_text))); }

const char* take(int fd, size_t size) {
  EXPECT_LT(size, sizeof text);
  text[OK(read(fd, text, size))] = '\0';
  return text;
}

const char* contents(const char* path) {
  int fd = open(path, O_RDONLY);
  if (fd < 0) FAIL("cannot open %s: %m", path);
  take(fd, sizeof text - 1);
  OK(close(fd));
  return text;
}

const char* link_target(const char* path) {
  text[OK(readlink(path, text, sizeof text - 1))] = '\0';
  return text;
}

static int is_not_dots(const struct dirent* entry) {
  return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

const char* listing(const char* path) {
  struct dirent** entries;
  int count = OK(scandir(path, &entries, is_not_dots, alphasort));
  text[0] = '\0';
  for (int index = 0; index < count; index++) {
    if (index > 0) strlcat(text, " ", sizeof text);
    strlcat(text, entries[index]->d_name, sizeof text);
    free(entries[index]);
  }
  free(entries);
  return text;
}

DIR* open_directory(const char* path) {
  DIR* directory = opendir(path);
  if (!directory) FAIL("cannot open %s: %m", path);
  return directory;
}

bool exists(const char* path) { return MAY_FAIL(lstat(path, &(struct stat){0}), ENOENT); }

struct ends make_pipe(int flags) {
  int fds[2];
  OK(pipe2(fds, flags));
  return (struct ends){fds[0], fds[1]};
}

struct ends make_socket_pair(int type) {
  int fds[2];
  OK(socketpair(AF_UNIX, type, 0, fds));
  return (struct ends){fds[0], fds[1]};
}

int bound_socket(int type, const char* path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strlcpy(address.sun_path, path, sizeof address.sun_path);
  int fd = OK(socket(AF_UNIX, type, 0));
  OK(bind(fd, (struct sockaddr*)&address, sizeof address));
  return fd;
}

pid_t put_when_asleep(int fd, const char* new_text) {
  CHILD(writer) {
    pin_to_cpu(0);
    await_state(getppid(), 'S');
    PUT(fd, new_text);
  }
  return writer;
}

long fill(int fd) {
  static const char page[PAGE];
  int flags = OK(fcntl(fd, F_GETFL));
  OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
  long total = 0;
  for (long size; MAY_FAIL(size = write(fd, page, sizeof page), EAGAIN);) total += size;
  OK(fcntl(fd, F_SETFL, flags));
  return total;
}

int ready_events(int fd) {
  struct pollfd request = {.fd = fd, .events = POLLIN | POLLOUT | POLLRDHUP};
  int count = OK(poll(&request, 1, 0));
  EXPECT_EQ(count, request.revents != 0);
  return request.revents;
}

int rename_with(const char* from, const char* to, unsigned flags) {
  return (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, flags);
}
