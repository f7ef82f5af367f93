/* A small mail server in the manner of qmail. Section 7.3 of the paper.
 *
 * mail-enqueue puts a message in the spool and tells mail-qman, which runs mail-deliver on it.
 *
 *   SPOOL/notify            mail-qman's datagram socket; a datagram is the ID of a message
 *   SPOOL/queue/ID.message  the message
 *   SPOOL/queue/ID.envelope the name of its mailbox; written last and removed last
 *   SPOOL/failed/           the same two files, for a message that could not be delivered
 *   MAILROOT/MAILBOX/       a Maildir: tmp/, new/ and cur/
 */
#ifndef USER_MAIL_MAIL_H
#define USER_MAIL_MAIL_H

#include <limits.h>
#include <stdbool.h>
#include <sys/un.h>

#define QUEUE_DIRECTORY "/queue/"
#define FAILED_DIRECTORY "/failed/"
#define MESSAGE_SUFFIX ".message"
#define ENVELOPE_SUFFIX ".envelope"

enum { MAX_NAME_LENGTH = 64, NAME_SIZE = MAX_NAME_LENGTH + 1, MAIL_PATH_SIZE = 512 };

/* The two sets of interfaces that the server can run on. */
enum interfaces {
  REGULAR,     /* lowest descriptor, ordered socket, fork and exec */
  COMMUTATIVE, /* O_ANYFD, unordered socket, posix_spawn */
};

/* Flags to add when making a descriptor. */
int descriptor_flags(enum interfaces interfaces);

/* The command line `PROGRAM [--durable] DIRECTORY MAILBOX`. */
#define DURABLE_OPTION "--durable"
#define DURABLE_HELP "With " DURABLE_OPTION " it syncs the message's name as well as its bytes."
struct arguments {
  bool is_durable;
  char* directory;
  char* mailbox;
};

/* Runs a program with `input` as its standard input, and says whether it succeeded. */
bool run_with_input(enum interfaces interfaces, char* program, struct arguments given, int input);

/* Joins strings into a buffer of MAIL_PATH_SIZE bytes, and gives the buffer. */
#define JOIN(path, ...) join_parts(path, (const char* const[]){__VA_ARGS__, NULL})
char* join_parts(char path[MAIL_PATH_SIZE], const char* const parts[]);

/* Whether a mailbox name or an ID is safe to use as one component of a path. */
bool is_valid_name(const char* name);

/* A name that no other process on this machine makes: the time and the process ID. */
void make_unique_name(char name[NAME_SIZE]);

struct sockaddr_un notification_address(const char* spool);

/* Returns only if the command line is good. */
struct arguments parse_arguments(int argc, char** argv, const char* usage);

/* These create a file that must not exist yet. On failure they set errno and leave no file. */
bool store_input(const char* path);
bool store_text(const char* path, const char* text);
/* Makes the names in a directory survive a crash. On failure it sets errno. */
bool sync_directory(const char* path);

#endif
