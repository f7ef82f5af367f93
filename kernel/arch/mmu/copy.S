// Copying and filling memory, the kernel's and programs'.
//
// Long runs go a word at a time with a string instruction, and end with one more word that may
// overlap. None of these routines uses the stack, so a fault handler can make one return.

#include "kernel/arch/cpu/assembly.hh"

// From %rsi to %rdi, for %rdx bytes. The source may overlap the destination from above.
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

// With the word in %rax, at %rdi, for %rdx bytes.
.macro FILL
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
.endm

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
  FILL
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

// Only the code from here to user_access_end may fault on a program's memory.
.globl user_access_start, user_access_end
user_access_start:

.macro LEAVE_WITH result
  IF_SMAP clac
  mov \result, %rax
  ret
.endm

FUNCTION copy_user_bytes
  IF_SMAP stac
  COPY LEAVE_WITH $1
END copy_user_bytes

FUNCTION zero_user_bytes
  IF_SMAP stac
  mov %rsi, %rdx
  xor %eax, %eax
  FILL
  LEAVE_WITH $1
END zero_user_bytes

FUNCTION exchange_user_word
  IF_SMAP stac
  mov (%rsi), %eax
  lock cmpxchg %edx, (%rdi)
  mov %eax, (%rsi)
  LEAVE_WITH $1
END exchange_user_word

// Returns the string's length, or the capacity if there is no terminator within it. It reads whole
// words until they would cross into a page that the string might not reach.
FUNCTION copy_user_string
  IF_SMAP stac
  xor %eax, %eax
  movabs $0xfefefefefefefeff, %r10  // minus 0x0101...
  movabs $0x8080808080808080, %r11
.Lnext_page:
  lea (%rsi, %rax), %r8
  or $4095, %r8
  sub %rsi, %r8
  inc %r8
  cmp %rdx, %r8
  cmova %rdx, %r8  // where this page, or the room, ends
  lea -8(%r8), %r9
  cmp %r9, %rax
  jg .Lbytes
.Lword:
  mov (%rsi, %rax), %rcx
  mov %rcx, (%rdi, %rax)
  add %r10, %rcx
  and %r11, %rcx
  jnz .Lperhaps_zero
.Lno_zero:
  add $8, %rax
  cmp %r9, %rax
  jle .Lword
.Lbytes:
  cmp %r8, %rax
  jae .Lend_of_page
  movzbl (%rsi, %rax), %ecx
  mov %cl, (%rdi, %rax)
  jrcxz .Ldone
  inc %rax
  jmp .Lbytes
.Lend_of_page:
  cmp %rdx, %rax
  jb .Lnext_page
  jmp .Ldone
.Lperhaps_zero:  // or a byte with its top bit set
  notq (%rdi, %rax)
  and (%rdi, %rax), %rcx
  notq (%rdi, %rax)
  jz .Lno_zero
  bsf %rcx, %rcx
  shr $3, %ecx
  add %rcx, %rax
.Ldone:
  IF_SMAP clac
  ret
END copy_user_string

user_access_end:

// Where a routine above resumes after a bad address, with its result already in %rax.
FUNCTION user_access_failed
  IF_SMAP clac
  ret
END user_access_failed
