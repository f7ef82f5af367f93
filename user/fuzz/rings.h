/* Asynchronous requests, which need more than a system call. Each process has one ring, at RING_FD,
 * and one context. These collect whatever has completed, and return a count or minus an error. */
#ifndef USER_FUZZ_RINGS_H
#define USER_FUZZ_RINGS_H

long submit_entries(const void* entries, long count);
long submit_block(const void* block);

#endif
