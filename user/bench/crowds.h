/* Great numbers of one kind of thing. A process has one crowd of each kind at a time, and removes
 * as many as it added. Each function exits if it fails. */
#ifndef USER_BENCH_CROWDS_H
#define USER_BENCH_CROWDS_H

/* These are empty, and in the current directory. */
void add_files(long count);
void list_files(long count);
void remove_files(long count);
void add_directories(long count);

/* Each is one touched page, protected differently from the one before. */
void add_mappings(long count);
void remove_mappings(long count);

void allow_descriptors(long count);
/* Each has an open file of its own. */
void add_descriptors(long count);
void remove_descriptors(long count);

/* These have all started, and sleep until they are removed. */
void add_threads(long count);
void remove_threads(long count);
void add_processes(long count);
void remove_processes(long count);

#endif
