/* mail-enqueue. It has one thread, so its lowest descriptor is nobody else's concern. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

#include "mail/mail.h"

static const char usage[] =
    "Usage: mail-enqueue [--durable] SPOOL MAILBOX < MESSAGE\n"
    "Queues a message for MAILBOX with the mail-qman that serves SPOOL.\n" DURABLE_HELP;

static bool notify(const struct sockaddr_un* address, const char* id) {
  int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
  return fd >= 0 &&
         sendto(fd, id, strlen(id), 0, (const struct sockaddr*)address, sizeof *address) >= 0;
}

int main(int argc, char** argv) {
  const struct arguments given = parse_arguments(argc, argv, usage);
  const char* spool = given.directory;
  const char* mailbox = given.mailbox;
  const struct sockaddr_un address = notification_address(spool);
  char id[NAME_SIZE];
  char message[MAIL_PATH_SIZE];
  char envelope[MAIL_PATH_SIZE];
  char queue[MAIL_PATH_SIZE];
  make_unique_name(id);
  JOIN(message, spool, QUEUE_DIRECTORY, id, MESSAGE_SUFFIX);
  JOIN(envelope, spool, QUEUE_DIRECTORY, id, ENVELOPE_SUFFIX);

  if (!store_input(message)) err(EX_CANTCREAT, "%s", message);
  if (!store_text(envelope, mailbox)) {
    warn("%s", envelope);
  } else if (given.is_durable && !sync_directory(JOIN(queue, spool, QUEUE_DIRECTORY))) {
    warn("%s", queue);
    unlink(envelope);
  } else if (!notify(&address, id)) {
    warn("cannot reach mail-qman at %s", address.sun_path);
    unlink(envelope);
  } else {
    return EXIT_SUCCESS;
  }
  unlink(message);
  return EX_TEMPFAIL;
}
