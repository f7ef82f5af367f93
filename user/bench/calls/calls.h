/* callbench's families of modes, each ending with one that has no name, and the steps that they
 * share. Every step exits if it fails. */
#ifndef USER_BENCH_CALLS_CALLS_H
#define USER_BENCH_CALLS_CALLS_H

#include <pthread.h>

#include "bench/steps.h"

extern const struct mode entry_modes[], lookup_modes[], name_modes[], data_modes[],
    descriptor_modes[], stream_modes[], polling_modes[], fault_modes[], mapping_modes[],
    switch_modes[], signal_modes[], thread_modes[], process_modes[], clock_modes[], growth_modes[],
    watching_modes[], batch_modes[], placement_modes[], real_time_modes[], userfault_modes[],
    debugging_modes[], confining_modes[];

/* Started with this argument, the program exits at once. */
#define EXIT_OPTION "--exit"

enum { READ_WRITE = PROT_READ | PROT_WRITE };

/* Makes `state` point to `size` bytes of private memory, all touched. */
void own_memory(struct worker* self);
/* The same, and makes fds[0] a file of that size, open at its start. */
void own_file(struct worker* self);
/* The same, and makes `fds` the two ends of a TCP connection. */
void open_tcp(struct worker* self);

void open_new_file(struct worker* self);
void duplicate_and_close(struct worker* self);
void start_and_join_thread(struct worker* self);
void fork_and_wait(struct worker* self);
void handle_user_signal(struct worker* self);
void signal_own_process(struct worker* self);
void wake_nobody(struct worker* self);

void wait_for(pid_t child);

/* Gives the process a second thread, which sleeps. */
void become_threaded(struct worker* self);

#endif
