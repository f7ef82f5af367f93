// The switch from one kernel stack to another.

#include "kernel/lib/assembly.hh"

.text
// switch_stacks(u64* save, u64 resume)
FUNCTION switch_stacks
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  ret
END switch_stacks
