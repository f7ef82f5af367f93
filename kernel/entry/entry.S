// Every way into the kernel and out again. Each builds a TrapFrame (trap.hh) on the kernel stack.

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/assembly.hh"

#define DEBUG_VECTOR 1
#define NMI_VECTOR 2
#define SYSCALL_VECTOR 256
#define DEBUG_STATUS_CLEAR 0xffff0ff0
#define GS_BASE_MSR 0xc0000101
#define TRAP_OR_RESUME_FLAG 0x10100
#define SAVED(slot) (8 * (slot))(%rsp)
#define SAVED_R11 SAVED(6)
#define SAVED_RCX SAVED(7)
#define SAVED_RAX SAVED(8)
#define SAVED_CODE SAVED(16)
#define SAVED_RIP SAVED(17)
#define SAVED_CS SAVED(18)
#define SAVED_RFLAGS SAVED(19)
#define SAVED_RSP SAVED(20)

#define ARGUMENTS rdi, rsi, rdx, r10, r8, r9
#define OTHERS rax, rcx, r11, rbx, rbp, r12, r13, r14, r15
#define OTHERS_SIZE (8 * 9)

.macro PUSH_EACH registers:vararg
  .irp register, \registers
  push %\register
  .endr
.endm

.macro POP_REGISTERS
  .irp register, r15, r14, r13, r12, rbp, rbx, r11, rcx, rax, r9, r8, r10, rdx, rsi, rdi
  pop %\register
  .endr
.endm

.macro RELOAD_ARGUMENTS
  .set slot, 14
  .irp register, ARGUMENTS
  mov SAVED(slot), %\register
  .set slot, slot - 1
  .endr
.endm

// Most calls never need the rest of the frame, since a handler keeps the registers that a C++
// function must keep. `syscall` left the return address in %rcx, and the flags in %r11.
.macro COMPLETE_FRAME
  mov SAVED_RIP, %rcx
  mov SAVED_RFLAGS, %r11
  add $OTHERS_SIZE, %rsp
  PUSH_EACH OTHERS
.endm

.text
FUNCTION syscall_entry
  .cfi_undefined rip
  swapgs
  mov %rsp, %gs:user_stack_pointer(%rip)
  mov %gs:kernel_stack_pointer(%rip), %rsp  // below the stack selector, which never changes
  push %gs:user_stack_pointer(%rip)
  push %r11
  push $USER_CODE_SELECTOR
  push %rcx
  push %rax
  push $SYSCALL_VECTOR
  PUSH_EACH ARGUMENTS
  sub $OTHERS_SIZE, %rsp
#ifdef ABEL_STATISTICS
  incq %gs:event_counts(%rip)
#endif
  cmp %gs:shortcut_limit(%rip), %rax
  jae .Lwatched
.Lshortcut:
  mov %r10, %rcx
  call *syscall_shortcuts(, %rax, 8)
  cmpb $0, %gs:attention_needed(%rip)
  jne .Lslow_return
  RELOAD_ARGUMENTS
  mov SAVED_RIP, %rcx
  mov SAVED_RFLAGS, %r11
  mov SAVED_RSP, %rsp
  swapgs
  sysretq
.Lslow_return:
  COMPLETE_FRAME
  jmp attend_and_return
.Lwatched:
  movl $0, 4 + SAVED_CODE  // only the lower half is the call's number
  mov %rsp, %rdi
  call may_take_shortcut
  test %al, %al
  mov SAVED_CODE, %rax
  RELOAD_ARGUMENTS
  jnz .Lshortcut
  jmp .Lwhole_frame
END syscall_entry

// What syscall_shortcuts holds for a call that has none.
FUNCTION take_no_shortcut
  .cfi_undefined rip
  add $8, %rsp
.Lwhole_frame:
  COMPLETE_FRAME
  mov %rsp, %rdi
  call enter_whole_call
  mov %rax, SAVED_RAX
  jmp attend_and_return
END take_no_shortcut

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
  .if vector == 1
    .pushsection .rodata
    .quad debug_entry
    .popsection
  .elseif vector == 2
    .pushsection .rodata
    .quad nmi_entry
    .popsection
  .elseif vector == 14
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

// The processor's saved instruction pointer stands in for a return address, so that debuggers and
// panics can follow a trap back to the code that it interrupted.
FUNCTION enter_trap
  PUSH_EACH ARGUMENTS, OTHERS
  .cfi_def_cfa_offset 8 * 18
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
  // The quick return suits a frame that is as a system call leaves it.
  mov SAVED_RCX, %rcx
  mov SAVED_R11, %r11
  xor SAVED_RIP, %rcx
  xor SAVED_RFLAGS, %r11
  or %r11, %rcx
  jnz .Lto_user
  testl $TRAP_OR_RESUME_FLAG, SAVED_RFLAGS
  jnz .Lto_user
  POP_REGISTERS
  mov SAVED(5), %rsp
  swapgs
  sysretq
.Lto_user:
  swapgs
.Lresume:
  POP_REGISTERS
  add $16, %rsp
  iretq
END enter_trap

// A watchpoint can fire in a copy to a program's memory, or after `mov ss` at the very first
// instruction of another entry. So this one has a stack of its own. In the kernel it only turns the
// watchpoints off. From user mode it moves to the task's stack.
FUNCTION debug_entry
  .cfi_undefined rip
  push %rax
  testb $3, SAVED(2)
  jnz .Ldebug_from_user
  xor %eax, %eax
  mov %rax, %dr7
  mov $DEBUG_STATUS_CLEAR, %eax
  mov %rax, %dr6
  pop %rax
  iretq
.Ldebug_from_user:
  mov %rsp, %rax
  swapgs
  mov %gs:kernel_stack_pointer(%rip), %rsp
  swapgs
  .irp slot, 4, 3, 2, 1
  push 8 * \slot(%rax)
  .endr
  mov (%rax), %rax
  push $0
  push $DEBUG_VECTOR
  jmp enter_trap
END debug_entry

// An NMI can come just before a swapgs, so it puts the core's own base in GS whatever was there.
FUNCTION nmi_entry
  push $0
  push $NMI_VECTOR
  PUSH_EACH ARGUMENTS, OTHERS
  .cfi_def_cfa_offset 8 * 18
  cld
  IF_SMAP clac
  mov $GS_BASE_MSR, %ecx
  rdmsr
  mov %eax, %r12d
  mov %edx, %r13d
  mov $CORE_NUMBER_SELECTOR, %eax
  lsl %eax, %ebx
  mov core_offsets(, %rbx, 8), %eax
  mov core_offsets + 4(, %rbx, 8), %edx
  wrmsr
  mov %rsp, %rdi
  call handle_nmi
  mov $GS_BASE_MSR, %ecx
  mov %r12d, %eax
  mov %r13d, %edx
  wrmsr
  jmp .Lresume
END nmi_entry

// A new task's first switch returns here, with the stack pointer at its user frame.
FUNCTION first_return
  .cfi_undefined rip
  call begin_task
  jmp attend_and_return
END first_return
