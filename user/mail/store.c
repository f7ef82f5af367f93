/* Writing a file whole or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "mail/mail.h"

enum { BUFFER_BYTES = 2048 };

static bool write_all(int fd, const char* bytes, size_t size) {
  while (size > 0) {
    ssize_t written = write(fd, bytes, size);
    if (written < 0) return false;
    bytes += written;
    size -= written;
  }
  return true;
}

static bool copy_input(int fd) {
  char buffer[BUFFER_BYTES];
  ssize_t size;
  while ((size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0) {
    if (!write_all(fd, buffer, size)) return false;
  }
  return size == 0;
}

static int create(const char* path) { return open(path, O_WRONLY | O_CREAT | O_EXCL, 0600); }

static bool finish(const char* path, int fd, bool written) {
  if (written && fsync(fd) == 0) return close(fd) == 0;
  int cause = errno;
  close(fd);
  unlink(path);
  errno = cause;
  return false;
}

bool store_input(const char* path) {
  int fd = create(path);
  return fd >= 0 && finish(path, fd, copy_input(fd));
}

bool store_text(const char* path, const char* text) {
  int fd = create(path);
  return fd >= 0 && finish(path, fd, write_all(fd, text, strlen(text)));
}

bool sync_directory(const char* path) {
  int fd = open(path, O_RDONLY | O_DIRECTORY);
  if (fd < 0) return false;
  int cause = fsync(fd) == 0 ? 0 : errno;
  close(fd);
  errno = cause;
  return cause == 0;
}
