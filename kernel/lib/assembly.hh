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

// The fields of StringTuning, in string.hh.
#define LONG_RUN string_tuning(%rip)
#define SHORT_MOVES_ARE_FAST string_tuning + 8(%rip)

// From %rsi to %rdi, for %rdx bytes. The source may overlap the destination from above.
// Wherever it faults, %rsi and %rdi are in step and %rdx is unchanged. If %rdx is over eight,
// %r9 is the address of the destination's last word.
.macro COPY finish:vararg
  cmp $8, %rdx
  jbe 3f
  mov -8(%rsi, %rdx), %r8
  lea -8(%rdi, %rdx), %r9
  cmp LONG_RUN, %rdx
  jb 1f
  lea -1(%rdx), %rcx
  shr $3, %rcx
  rep movsq
  mov %r8, (%r9)
  \finish
1:
  mov (%rsi), %rcx
  cmp $16, %edx
  ja 2f
  mov %rcx, (%rdi)
  mov %r8, (%r9)
  \finish
2:
  mov -16(%rsi, %rdx), %r11
  cmp $32, %edx
  ja 7f
  mov 8(%rsi), %r10
  mov %rcx, (%rdi)
  mov %r10, 8(%rdi)
.Llast_two_words\@:
  mov %r11, -8(%r9)
  mov %r8, (%r9)
  \finish
7:
  cmpb $0, SHORT_MOVES_ARE_FAST
  jne 9f
  lea -8(%r9), %r10
8:
  .irp offset, 0, 8
  mov \offset(%rsi), %rcx
  mov %rcx, \offset(%rdi)
  .endr
  add $16, %rsi
  add $16, %rdi
  cmp %r10, %rdi
  jb 8b
  jmp .Llast_two_words\@
9:
  mov %edx, %ecx
  rep movsb
  \finish
3:
  cmp $4, %edx
  jb 4f
  cmp $8, %edx
  jb .Lunder_a_word\@
  mov (%rsi), %rcx
  mov %rcx, (%rdi)
  \finish
.Lunder_a_word\@:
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
