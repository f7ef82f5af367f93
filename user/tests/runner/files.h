/* Shorthand for files. A text that these return lasts until the thread's next such call. */
#ifndef USER_TESTS_RUNNER_FILES_H
#define USER_TESTS_RUNNER_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef STATX_TYPE
#include <linux/stat.h>
#endif

#include "tests/runner/check.h"

enum { CLOSED_FD = 99 };

/* Formats a name, in a buffer that lasts to the end of the enclosing block. */
enum { FORMAT_SIZE = 128 };
#define FORMAT(...) format_into((char[FORMAT_SIZE]){0}, __VA_ARGS__)
__attribute__((format(printf, 2, 3))) char* format_into(char* buffer, const char* format, ...);

const char* repeated(char letter, size_t length);

/* Creates or replaces a file. The first leaves it open for reading and writing, at offset zero. */
int open_with(const char* path, const char* text);
void make_file(const char* path, const char* text);

#define PUT(fd, text) EXPECT_EQ(write(fd, text, strlen(text)), strlen(text))

/* What one read of at most `size` bytes gives. */
const char* take(int fd, size_t size);
const char* contents(const char* path);
const char* link_target(const char* path);

/* The names in a directory but "." and "..", sorted, with spaces between. */
const char* listing(const char* path);
DIR* open_directory(const char* path);

bool exists(const char* path);
#define STATUS_FROM(call, file)   \
  ({                              \
    struct stat file_status;      \
    OK(call(file, &file_status)); \
    file_status;                  \
  })
#define STAT(path) STATUS_FROM(stat, path)
#define LSTAT(path) STATUS_FROM(lstat, path)
#define FSTAT(fd) STATUS_FROM(fstat, fd)

struct ends {
  int reader;
  int writer;
};
struct ends make_pipe(int flags);
struct ends make_socket_pair(int type);

/* The last two arguments of bind, connect and sendto, for a literal path. */
#define ADDRESS(path) \
  (struct sockaddr*)&(struct sockaddr_un){AF_UNIX, path}, sizeof(struct sockaddr_un)
int bound_socket(int type, const char* path);

/* Starts a process on the first CPU that writes once this one sleeps. */
pid_t put_when_asleep(int fd, const char* text);

/* Writes until the descriptor would block, and returns how much went in. */
long fill(int fd);

/* What poll reports at once, when asked about input, output and hang-up. */
int ready_events(int fd);

int rename_with(const char* from, const char* to, unsigned flags);

#endif
