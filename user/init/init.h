#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <stdbool.h>
#include <stdio.h>

#include "feed.h"
#include "frame.h"

/* The most that a pipe can hold. */
enum { PIPE_LIMIT = 1 << 20 };

/* Reports errno and powers off. */
_Noreturn void fail(const char* what);

/* Replaces this process, or ends it with the status that a shell would give. */
_Noreturn void execute(const char* program, char* const arguments[]);

void load_modules(void);
/* Brings up the loopback interface, and on Linux obeys the boot option ip. */
void start_network(void);

void mount_shares(void);
/* Sends the host what programs have written through mappings. False, with errno, if it cannot. */
bool flush_shares(void);

/* Its value, in new memory, or null if it is not there. */
char* boot_option(const char* name);

/* Obeys the options root, rootflags, ro and init, as Linux does. */
_Noreturn void boot_from_disk(void);
void mount_disk(void);
/* Ends every other process first. False, with errno, if the disk lacks something. */
bool unmount_disk(void);

/* The words in a file, each of which ends in a NUL, and then a null pointer. */
char** read_words(FILE* file);

/* Runs the command whose words are in the file, and returns its exit status.
 * It reads from `input`, which the feed may be filling. Its standard output goes to the host on
 * `output`, and its standard error on CHANNEL_STDERR. */
unsigned char run_job(FILE* job, int input, struct feed* feed, enum channel output);

#endif
