// Every way into the kernel and out again. Each builds a TrapFrame (trap.hh) on the kernel stack.

#include "kernel/arch/assembly.hh"

#define SYSCALL_VECTOR 256
#define SAVED(slot) (8 * (slot))(%rsp)
#define SAVED_R10 SAVED(7)
#define SAVED_R9 SAVED(8)
#define SAVED_R8 SAVED(9)
#define SAVED_RAX SAVED(10)
#define SAVED_RDX SAVED(12)
#define SAVED_RSI SAVED(13)
#define SAVED_RDI SAVED(14)
#define SAVED_RIP SAVED(17)
#define SAVED_CS SAVED(18)
#define SAVED_RFLAGS SAVED(19)
#define SAVED_RSP SAVED(20)

// The processor's saved instruction pointer stands in for a return address, so that debuggers and
// panics can follow a trap back to the code that it interrupted.
.macro PUSH_REGISTERS
  .irp register, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
  push %\register
  .endr
  .cfi_def_cfa_offset 8 * 18
.endm

.text
FUNCTION syscall_entry
  .cfi_undefined rip
  swapgs
  mov %rsp, %gs:user_stack_pointer(%rip)
  mov %gs:kernel_stack_pointer(%rip), %rsp
  push $USER_DATA_SELECTOR
  push %gs:user_stack_pointer(%rip)
  push %r11
  push $USER_CODE_SELECTOR
  push %rcx
  mov %eax, %eax
  push %rax
  push $SYSCALL_VECTOR
  PUSH_REGISTERS
  mov %rsp, %rdi
  cmp $SYSCALL_TABLE_SIZE, %eax
  jae .Lout_of_range
  call *syscall_table(, %rax, 8)
.Lcalled:
  cmpb $0, %gs:attention_needed(%rip)
  jne .Lslow_return
  // The handler has kept the registers that a C++ function must keep.
  mov SAVED_R10, %r10
  mov SAVED_R9, %r9
  mov SAVED_R8, %r8
  mov SAVED_RDX, %rdx
  mov SAVED_RSI, %rsi
  mov SAVED_RDI, %rdi
  mov SAVED_RIP, %rcx
  mov SAVED_RFLAGS, %r11
  mov SAVED_RSP, %rsp
  swapgs
  sysretq
.Lout_of_range:
  call unknown_syscall
  jmp .Lcalled
.Lslow_return:
  mov %rax, SAVED_RAX
  jmp attend_and_return
END syscall_entry

// The processor pushes an error code for some exceptions, and the stub pushes zero for the rest.
.macro TRAP_STUB name, vector
FUNCTION \name
  .if !(\vector == 8 || (\vector >= 10 && \vector <= 14) || \vector == 17 || \vector == 21)
  push $0
  .endif
  push $\vector
  jmp enter_trap
END \name
  .pushsection .rodata
  .quad \name
  .popsection
.endm

.macro NUMBERED_STUB vector
  TRAP_STUB trap_entry_\vector, \vector
.endm

.pushsection .rodata
  .balign 8
  .globl trap_entries
trap_entries:
.popsection
.altmacro
.set vector, 0
.rept 256
  .if vector == 14
    TRAP_STUB page_fault_entry, 14
  .elseif vector == 240
    TRAP_STUB timer_entry, 240
  .elseif vector == 241
    TRAP_STUB shootdown_entry, 241
  .elseif vector == 242
    TRAP_STUB wake_entry, 242
  .else
    NUMBERED_STUB %vector
  .endif
  .set vector, vector + 1
.endr
.noaltmacro

FUNCTION enter_trap
  PUSH_REGISTERS
  cld
  IF_SMAP clac
  mov %rsp, %rdi
  testb $3, SAVED_CS
  jnz .Lfrom_user
  call handle_trap
  jmp .Lresume
.Lfrom_user:
  swapgs
  call handle_trap
  cmpb $0, %gs:attention_needed(%rip)
  je .Lto_user
attend_and_return:
  mov %rsp, %rdi
  call before_user_return
.Lto_user:
  swapgs
.Lresume:
  .irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
  pop %\register
  .endr
  add $16, %rsp
  iretq
END enter_trap

// A new task's first switch returns here, with the stack pointer at its user frame.
FUNCTION first_return
  .cfi_undefined rip
  call begin_task
  jmp attend_and_return
END first_return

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
