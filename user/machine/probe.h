/* Each probe prints one line, and says whether the machine passed. */
#ifndef USER_MACHINE_PROBE_H
#define USER_MACHINE_PROBE_H

#include <stdbool.h>

bool probe_frequency(void);
bool probe_cores(void);
bool probe_clocks(void);
bool probe_memory(void);
bool probe_shootdowns(void);

/* Runs `work` at once on every CPU, each in a pinned thread. CPUs are numbered as in lib/cpus.h. */
void on_every_cpu(void (*work)(int cpu));

/* Zeroed, and never freed. */
void* for_each_cpu(unsigned long size);

#endif
