/* mail-deliver. A message is written in tmp/ and appears in new/ only when it is whole. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

#include "mail/mail.h"

static const char usage[] =
    "Usage: mail-deliver MAILROOT MAILBOX < MESSAGE\n"
    "Delivers a message to the Maildir MAILROOT/MAILBOX, which must exist.";

int main(int argc, char** argv) {
  check_arguments(argc, argv, usage);
  const char* root = argv[1];
  const char* mailbox = argv[2];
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
  if (rename(unfinished, delivered) == 0) return EXIT_SUCCESS;
  warn("%s", delivered);
  unlink(unfinished);
  return EX_CANTCREAT;
}
