/* Names and paths. Two processes start for each message, so this avoids printf, whose pages they
 * would otherwise have to fault in. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#include "lib/must.h"
#include "mail/mail.h"

char* join_parts(char path[MAIL_PATH_SIZE], const char* const parts[]) {
  size_t used = 0;
  for (const char* const* part = parts; *part; part++) {
    used += strlcpy(path + used, *part, MAIL_PATH_SIZE - used);
    if (used >= MAIL_PATH_SIZE) errx(EX_USAGE, "a path is over %d bytes long", MAIL_PATH_SIZE - 1);
  }
  return path;
}

bool is_valid_name(const char* name) {
  size_t length = 0;
  while ((unsigned char)name[length] > ' ' && name[length] != '/') length++;
  return name[length] == '\0' && length > 0 && length <= MAX_NAME_LENGTH && name[0] != '.' &&
         name[0] != '-';
}

static char* put_decimal(char* text, long number) {
  char* end = text + 1;
  for (long rest = number; rest >= 10; rest /= 10) end++;
  for (char* digit = end; digit > text; number /= 10) *--digit = (char)('0' + number % 10);
  return end;
}

void make_unique_name(char name[NAME_SIZE]) {
  struct timespec now;
  MUST(clock_gettime(CLOCK_REALTIME, &now));
  char* end = put_decimal(name, now.tv_sec);
  end = put_decimal(stpcpy(end, ".N"), now.tv_nsec);
  end = put_decimal(stpcpy(end, "P"), getpid());
  *end = '\0';
}

struct sockaddr_un notification_address(const char* spool) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  char path[MAIL_PATH_SIZE];
  const size_t room = sizeof address.sun_path;
  if (strlcpy(address.sun_path, JOIN(path, spool, "/notify"), room) >= room) {
    errx(EX_USAGE, "%s: too long for the name of a socket", path);
  }
  return address;
}

struct arguments parse_arguments(int argc, char** argv, const char* usage) {
  if (argc == 2 && strcmp(argv[1], "--help") == 0) {
    puts(usage);
    exit(EXIT_SUCCESS);
  }
  const bool is_durable = argc == 4 && strcmp(argv[1], DURABLE_OPTION) == 0;
  argc -= is_durable, argv += is_durable;
  if (argc != 3) errx(EX_USAGE, "expected a directory and a mailbox; see --help");
  if (!is_valid_name(argv[2])) {
    errx(EX_USAGE,
         "'%s' is not a mailbox name: use 1 to %d characters, with no space or slash, and do not "
         "start with a dot or hyphen",
         argv[2], MAX_NAME_LENGTH);
  }
  return (struct arguments){is_durable, argv[1], argv[2]};
}
