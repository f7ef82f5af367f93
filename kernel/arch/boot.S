// From the boot loader, or from a start-up interrupt, to long mode and C++.

#include "kernel/arch/assembly.hh"

#define MULTIBOOT1_MAGIC 0x1badb002
#define MULTIBOOT1_FLAGS 3  // align modules, and describe memory
#define MULTIBOOT2_MAGIC 0xe85250d6

#define CR0_PROTECTED 1
#define CR0_KERNEL 0x80050033  // paging, alignment checks, write protection, native FPU errors
#define CR4_KERNEL 0x6a0       // PAE, global pages, SSE and its exceptions
#define EFER_MSR 0xc0000080
#define EFER_KERNEL 0x901  // syscall, long mode, no-execute
#define TABLE 0x03         // present and writable
#define LARGE_PAGE 0x83

.section .multiboot, "a"
  .balign 4
  .long MULTIBOOT1_MAGIC, MULTIBOOT1_FLAGS, -(MULTIBOOT1_MAGIC + MULTIBOOT1_FLAGS)

  .balign 8
multiboot2_header:
  .long MULTIBOOT2_MAGIC, 0, 1f - multiboot2_header
  .long 0x100000000 - (MULTIBOOT2_MAGIC + (1f - multiboot2_header))
  .short 6, 0  // align modules
  .long 8
  .short 5, 1  // a framebuffer if possible, of any size, with 32 bits a pixel
  .long 20, 0, 0, 32
  .balign 8
  .short 0, 0  // no more tags
  .long 8
1:

.section .boot, "awx"
.code32
.globl boot_entry
boot_entry:
  mov %eax, %edi  // the loader's magic number and its information, for start_kernel()
  mov %ebx, %esi
  mov $boot_core_in_long_mode, %ebp
  lgdt boot_gdt_pointer
  jmp enter_long_mode

other_core_entry:
  mov $KERNEL_DATA_SELECTOR, %eax
  mov %eax, %ds
  mov $other_core_in_long_mode, %ebp

// Goes on at %ebp.
enter_long_mode:
  cld
  mov $CR4_KERNEL, %eax
  mov %eax, %cr4
  mov $boot_root, %eax
  mov %eax, %cr3
  mov $EFER_MSR, %ecx
  rdmsr
  or $EFER_KERNEL, %eax
  wrmsr
  mov $CR0_KERNEL, %eax
  mov %eax, %cr0
  ljmp $KERNEL_CODE_SELECTOR, $1f
.code64
1:
  xor %eax, %eax
  .irp segment, ds, es, fs, gs, ss
  mov %eax, %\segment
  .endr
  mov %ebp, %ebp
  jmp *%rbp

boot_core_in_long_mode:
  mov $boot_stack_top, %rsp
  mov $start_kernel, %rax
  call *%rax

// The stack is in memory that only the kernel's own tables map, and they do not map this code.
other_core_in_long_mode:
  mov $1f, %rax
  jmp *%rax
.text
1:
  mov core_launch + 0, %rax
  mov %rax, %cr3
  mov core_launch + 8, %rsp
  call start_other_core

// Copied to TRAMPOLINE_ADDRESS.
.section .rodata
.code16
.globl trampoline_start, trampoline_end
trampoline_start:
  cli
  lgdtl %cs:1f - trampoline_start
  mov $CR0_PROTECTED, %eax
  mov %eax, %cr0
  ljmpl $8, $other_core_entry
1:
  .short boot_gdt_pointer - boot_gdt - 1
  .long boot_gdt
trampoline_end:

.section .boot
  .balign 8
boot_gdt:
  .quad 0
  .quad 0x00cf9b000000ffff  // 32-bit code
  .quad 0x00af9b000000ffff  // 64-bit code
  .quad 0x00cf93000000ffff  // data
boot_gdt_pointer:
  .short boot_gdt_pointer - boot_gdt - 1
  .long boot_gdt

// The first 4 GiB, at zero and at DIRECT_MAP_BASE, and the first 1 GiB at KERNEL_IMAGE_BASE.
  .balign 4096
boot_root:
  .quad low_directories + TABLE
  .fill 255, 8
  .quad low_directories + TABLE
  .fill 254, 8
  .quad image_directories + TABLE
low_directories:
  .irp gibibyte, 0, 1, 2, 3
  .quad large_pages + \gibibyte * 4096 + TABLE
  .endr
  .fill 508, 8
image_directories:
  .fill 510, 8
  .quad large_pages + TABLE, 0
large_pages:
  .set address, 0
  .rept 2048
  .quad address + LARGE_PAGE
  .set address, address + 0x200000
  .endr

.bss
  .balign 64
  .skip 32768
boot_stack_top:
