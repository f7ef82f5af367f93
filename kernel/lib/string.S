// Copying and filling the kernel's memory.
//
// Long runs go a word at a time with a string instruction, and end with one more word that may
// overlap.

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
  mov %rdx, %rcx
  cmp $8, %rdx
  jb 1f
  mov %rax, -8(%rdi, %rdx)
  shr $3, %rcx
  rep stosq
  jmp 2f
1:
  rep stosb
2:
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
