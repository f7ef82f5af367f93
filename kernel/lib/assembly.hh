// Macros for the assembly files.
#pragma once

// clang-format off
#ifdef __ASSEMBLER__
.cfi_sections .debug_frame

.macro FUNCTION name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

// For stac and clac, which boot turns into no-ops on a processor without SMAP.
.macro IF_SMAP instruction
.Lsite\@: \instruction
  .pushsection .smap_sites, "a"
  .quad .Lsite\@
  .popsection
.endm

// From %rsi to %rdi, for %rdx bytes. The source may overlap the destination from above.
// Wherever it faults, %rsi and %rdi are in step and %rdx is unchanged. If %rdx is eight or more,
// %r9 is the address of the destination's last word.
.macro COPY finish:vararg
  cmp $8, %rdx
  jb 3f
  mov -8(%rsi, %rdx), %r8
  lea -8(%rdi, %rdx), %r9
  lea -1(%rdx), %rcx
  shr $3, %rcx
  jz 2f
  cmp $4, %rcx
  jb 1f
  rep movsq
2:
  mov %r8, (%r9)
  \finish
1:
  movsq
  dec %ecx
  jnz 1b
  jmp 2b
3:
  cmp $4, %edx
  jb 4f
  mov (%rsi), %ecx
  mov -4(%rsi, %rdx), %r8d
  mov %ecx, (%rdi)
  mov %r8d, -4(%rdi, %rdx)
  \finish
4:
  test %edx, %edx
  jz 5f
  movzbl -1(%rsi, %rdx), %r8d
  cmp $1, %edx
  je 6f
  movzwl (%rsi), %ecx
  mov %cx, (%rdi)
6:
  mov %r8b, -1(%rdi, %rdx)
5:
  \finish
.endm
#endif
    // clang-format on
