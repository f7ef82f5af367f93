/* Threads that the C library knows nothing of, and so puts under no lock of its own. */
#ifndef USER_LIB_THREAD_H
#define USER_LIB_THREAD_H

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

/* Starts a thread that touches its stack, and then only repeats one system call, such as SYS_exit
 * or SYS_pause. The kernel sets `id`, and clears it when the thread has gone. Returns as clone. */
static inline long start_bare_thread(char* stack_top, atomic_int* id, int call) {
  const long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                     CLONE_SYSVSEM | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  register atomic_int* id_to_clear __asm__("r10") = id;
  long result = SYS_clone;
  __asm__ volatile(
      "syscall; test %%rax, %%rax; jnz 2f; push %%rax; xor %%edi, %%edi;"
      "1: mov %[call], %%eax; syscall; jmp 1b; 2:"
      : "+a"(result)
      : "D"(flags), "S"(stack_top), "d"(id), "r"(id_to_clear), [call] "b"(call)
      : "rcx", "r11", "memory");
  if (result >= 0) return result;
  errno = (int)-result;
  return -1;
}

#endif
