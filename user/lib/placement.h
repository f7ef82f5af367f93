/* The calls on NUMA nodes and real-time priorities, which musl lacks or refuses. A set of nodes is
 * one word. */
#ifndef USER_LIB_PLACEMENT_H
#define USER_LIB_PLACEMENT_H

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/mempolicy.h>

/* What the calls take as the size of that word. */
#define MASK_SIZE 65L
#define NODE(number) (1UL << (number))

static inline long set_policy(int mode, unsigned long nodes) {
  return syscall(SYS_set_mempolicy, mode, &nodes, MASK_SIZE);
}
static inline long bind_range(void* start, long size, int mode, unsigned long nodes, int flags) {
  return syscall(SYS_mbind, start, size, mode, &nodes, MASK_SIZE, flags);
}
static inline long get_policy(int* mode, unsigned long* nodes, void* address, long flags) {
  return syscall(SYS_get_mempolicy, mode, nodes, MASK_SIZE, address, flags);
}
static inline long move_pages(pid_t pid, long count, void* pages, const int* nodes, int* status,
                              int flags) {
  return syscall(SYS_move_pages, pid, count, pages, nodes, status, flags);
}

static inline long set_scheduler(pid_t thread, int policy, int priority) {
  return syscall(SYS_sched_setscheduler, thread, policy, &priority);
}

#endif
