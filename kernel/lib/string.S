// Copying and filling the kernel's memory.
//
// Long runs go a word at a time with a string instruction, and end with one more word that may
// overlap. Such an instruction is slow to start, so shorter runs take plain moves.

#include "kernel/lib/assembly.hh"

.text
FUNCTION memmove
  mov %rdi, %rax
  sub %rsi, %rax
  cmp %rdx, %rax
  jae memcpy
  mov %rdi, %rax
  jmp 2f
1:
  sub $8, %rdx
  mov (%rsi, %rdx), %rcx
  mov %rcx, (%rdi, %rdx)
2:
  cmp $8, %rdx
  jae 1b
  jmp 4f
3:
  movzbl (%rsi, %rdx), %ecx
  mov %cl, (%rdi, %rdx)
4:
  dec %rdx
  jns 3b
  ret
END memmove

FUNCTION memcpy
  mov %rdi, %rax
  COPY ret
END memcpy

FUNCTION memset
  mov %rdi, %r8
  movzbl %sil, %esi
  movabs $0x0101010101010101, %rax
  imul %rsi, %rax
  cmp LONG_RUN, %rdx
  jb 2f
  mov %rax, -8(%rdi, %rdx)
  mov %rdx, %rcx
  shr $3, %rcx
  rep stosq
  mov %r8, %rax
  ret
1:
  mov %rax, -8(%rdi, %rdx)
  mov %rax, -16(%rdi, %rdx)
  sub $16, %edx
2:
  cmp $16, %edx
  ja 1b
  cmp $8, %edx
  jb 4f
  mov %rax, -8(%rdi, %rdx)
  mov %rax, (%rdi)
  mov %r8, %rax
  ret
3:
  mov %al, (%rdi, %rdx)
4:
  dec %edx
  jns 3b
  mov %r8, %rax
  ret
END memset

FUNCTION clear_page
  xor %eax, %eax
  mov $512, %ecx
  rep stosq
  ret
END clear_page

FUNCTION copy_page
  mov $512, %ecx
  rep movsq
  ret
END copy_page
