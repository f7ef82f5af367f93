/* Talking to whichever kernel is running.
 *
 * No function asks first which kernel that is. It tries the extension, and the first refusal is
 * remembered for the life of the process. So Abel sees no extra call, and Linux sees one. */
#ifndef LIBC_KERNEL_H
#define LIBC_KERNEL_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

enum kernel { KERNEL_UNKNOWN, KERNEL_ABEL, KERNEL_LINUX };

/* Threads that race to set it store the same value, so relaxed order is enough. */
extern _Atomic enum kernel abel_kernel;

static inline bool known_to_be_linux(void) {
  return atomic_load_explicit(&abel_kernel, memory_order_relaxed) == KERNEL_LINUX;
}

/* Returns a negative error number on failure and leaves errno alone. */
static inline long raw_call(long number, long first, long second, long third) {
  long result;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(first), "S"(second), "d"(third)
                   : "rcx", "r11", "memory");
  return result;
}

/* Makes one of Abel's own calls. Returns -ENOSYS if the caller has to fall back. */
static inline long native_call(long number, long first, long second, long third) {
  if (known_to_be_linux()) return -ENOSYS;
  long result = raw_call(number, first, second, third);
  if (result == -ENOSYS) atomic_store_explicit(&abel_kernel, KERNEL_LINUX, memory_order_relaxed);
  return result;
}

/* Turns a raw result into the C convention of -1 and errno. */
static inline int c_result(long result) {
  if (result >= 0) return (int)result;
  errno = (int)-result;
  return -1;
}

#endif
