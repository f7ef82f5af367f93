/* Uses files of a share in the ways that a shell cannot. test_shares.py checks what the host gets.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

enum { PAGE = 4096 };

static char* map_new(const char* name, int* fd) {
  *fd = open(name, O_RDWR | O_CREAT | O_EXCL, 0644);
  CHECK(*fd >= 0 && ftruncate(*fd, 2 * PAGE + 1) == 0);
  char* bytes = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
  CHECK(bytes != MAP_FAILED);
  return bytes;
}

/* The second store follows a write-back. Nothing flushes it, and the file stays mapped to the end.
 */
static void leave_a_mapping_dirty(void) {
  int fd;
  char* bytes = map_new("mapped", &fd);
  bytes[0] = 'a';
  CHECK(msync(bytes, PAGE, MS_SYNC) == 0 && close(fd) == 0);
  bytes[1] = 'b';
  bytes[2 * PAGE] = 'c';
  if (fork() == 0) close(1), close(2), pause();
}

/* The server knows a file by its path, which another file has taken meanwhile. */
static void change_a_file_that_has_been_replaced(void) {
  char text[8];
  struct stat status;
  const int old = open("replaced", O_RDWR | O_CREAT, 0644);
  CHECK(write(old, "old text", 8) == 8 && unlink("replaced") == 0);
  const int new = open("replaced", O_WRONLY | O_CREAT, 0644);
  CHECK(write(new, "new text", 8) == 8 && close(new) == 0);

  CHECK(ftruncate(old, 2) == 0 && fchmod(old, 0600) == 0 && pwrite(old, "!", 1, 5) == 1);
  CHECK(pread(old, text, sizeof text, 0) == 6 && memcmp(text, "ol\0\0\0!", 6) == 0);
  CHECK(fstat(old, &status) == 0 && status.st_nlink == 0 && status.st_size == 6);
}

int main(int count, char** words) {
  CHECK(count == 2);
  strcmp(words[1], "mapped") == 0 ? leave_a_mapping_dirty()
                                  : change_a_file_that_has_been_replaced();
  return 0;
}
