/* The CPUs that this process may use, numbered from zero and a socket at a time, whatever gaps its
 * affinity mask has and however the firmware interleaves them. */
#ifndef USER_LIB_CPUS_H
#define USER_LIB_CPUS_H

/* Call this before pinning any thread: the first call reads the affinity mask. */
int cpu_count(void);

/* Confines the calling thread to one CPU. Numbers past the last CPU wrap round. */
void pin_to_cpu(int number);

#endif
