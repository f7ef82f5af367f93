/* mail-deliver. A message is written in tmp/ and appears in new/ only when it is whole. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

#include "mail/mail.h"

static const char usage[] =
    "Usage: mail-deliver [--durable] MAILROOT MAILBOX < MESSAGE\n"
    "Delivers a message to the Maildir MAILROOT/MAILBOX, which must exist.\n" DURABLE_HELP;

int main(int argc, char** argv) {
  const struct arguments given = parse_arguments(argc, argv, usage);
  const char* root = given.directory;
  const char* mailbox = given.mailbox;
  char name[NAME_SIZE];
  char unfinished[MAIL_PATH_SIZE];
  char delivered[MAIL_PATH_SIZE];
  make_unique_name(name);
  JOIN(unfinished, root, "/", mailbox, "/tmp/", name);
  JOIN(delivered, root, "/", mailbox, "/new/", name);

  if (!store_input(unfinished)) {
    if (errno == ENOENT) errx(EX_NOUSER, "%s/%s is not a Maildir", root, mailbox);
    err(EX_CANTCREAT, "%s", unfinished);
  }
  if (rename(unfinished, delivered) < 0) {
    warn("%s", delivered);
    unlink(unfinished);
    return EX_CANTCREAT;
  }
  char folder[MAIL_PATH_SIZE];
  if (given.is_durable && !sync_directory(JOIN(folder, root, "/", mailbox, "/new"))) {
    err(EX_IOERR, "%s", folder);
  }
  return EXIT_SUCCESS;
}
