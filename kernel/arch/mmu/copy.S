// Copying to and from a program's memory. None of these routines uses the stack, so a fault handler
// can make one return, or start it again: see kernel/entry/copy_fault.cc.

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/assembly.hh"

.text
// Only the code from here to user_access_end, and that of inline_copy.hh, may fault on a program's
// memory.
.globl user_access_start, user_zero_start, user_zero_end, user_access_end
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

// It goes strictly upwards, and keeps the end in %rdx.
user_zero_start:
FUNCTION zero_user_bytes
  IF_SMAP stac
  lea (%rdi, %rsi), %rdx
  xor %eax, %eax
  mov %rsi, %rcx
  shr $3, %rcx
  rep stosq
  and $7, %esi
  jz 1f
  mov %esi, %ecx
  rep stosb
1:
  LEAVE_WITH $1
END zero_user_bytes
user_zero_end:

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
