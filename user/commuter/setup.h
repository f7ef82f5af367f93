/* Builds the state that a test starts from, with the warm-up of the paper's tests. */
#ifndef USER_COMMUTER_SETUP_H
#define USER_COMMUTER_SETUP_H

#include <sys/types.h>

#include "lib/cpus.h"
#include "script.h"

/* The calls run half the machine apart, and everything else on its last CPU. */
static inline int calling_cpu(int caller) { return caller * (cpu_count() / 2); }
static inline int setup_cpu(void) { return cpu_count() - 1; }

/* Whether tables and indexes are made to exist before the calls, as they would in a steady state.
 */
extern bool warming;

/* Before the second process is forked: files, names, pipes and sockets. */
void set_up_shared(const struct script* script);

/* In each process: its descriptors and mappings. */
void set_up_process(const struct script* script, int process);

/* In each calling thread, on its own core. */
void set_up_caller(const struct script* script, int caller);

/* When every process is ready. */
void remove_temporary_names(void);

/* After the processes have gone: removes every path that the script mentions, and its System V
 * objects. */
void clean_up(const struct script* script);

/* The script's number for a file, or -1 for one that the set-up did not make. */
int file_number(ino_t inode);

#endif
