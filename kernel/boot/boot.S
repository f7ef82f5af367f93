// From the boot loader, or from a start-up interrupt, to long mode and C++.

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/assembly.hh"

#define MULTIBOOT1_MAGIC 0x1badb002
#define MULTIBOOT1_FLAGS 3  // align modules, and describe memory
#define MULTIBOOT2_MAGIC 0xe85250d6

#define CR0_PROTECTED 1
#define CR0_KERNEL 0x80050033  // paging, alignment checks, write protection, native FPU errors
#define CR4_KERNEL 0x6e0       // PAE, machine checks, global pages, SSE and its exceptions
#define EFER_MSR 0xc0000080
#define EFER_KERNEL 0x901  // syscall, long mode, no-execute
#define MISC_ENABLE_MSR 0x1a0
#define MISC_HIDE_NO_EXECUTE 34
#define CPUID_NO_EXECUTE 20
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
  .short 10, 1  // load it at any free large page below 4 GiB, the lowest if possible
  .long 24, 0x200000, 0xffffffff, 0x200000, 1
  .short 0, 0  // no more tags
  .long 8
1:

// A physical address in the image, which boot_entry corrects for where the image is.
.macro MOVABLE address
.Lmovable\@: .long \address
  .subsection 1
  .long .Lmovable\@
  .subsection 0
.endm

.macro TABLE_ENTRY table
  MOVABLE \table+TABLE
  .long 0
.endm

.section .boot, "awx"
.subsection 1
movables:
.subsection 2
  .long 0
.subsection 0

// Up to long mode, %ebx holds the image's displacement.
.code32
.globl boot_entry
boot_entry:
  mov %eax, %edi  // the loader's magic number and its information, for start_kernel()
  mov %ebx, %esi
  lea 8(%esi), %esp  // a stack of one word, which the kernel does not read under either protocol
  call 1f
1:
  pop %ebx
  sub $1b, %ebx

  lea movables(%ebx), %ecx
1:
  mov (%ecx), %eax
  add %ebx, (%eax, %ebx)
  add $4, %ecx
  cmpl $0, (%ecx)
  jne 1b

  lea boot_core_in_long_mode(%ebx), %ebp
  lgdt boot_gdt_pointer(%ebx)
  jmp enter_long_mode

other_core_entry:
  mov $KERNEL_DATA_SELECTOR, %eax
  mov %eax, %ds
  lea other_core_in_long_mode(%ebx), %ebp

// Goes on at %ebp.
enter_long_mode:
  cld
  // Intel's firmware can hide no-execute, and a processor then refuses to enable it.
  mov %ebx, %esp
  mov $0x80000001, %eax
  cpuid
  mov %esp, %ebx
  bt $CPUID_NO_EXECUTE, %edx
  jc 1f
  mov $MISC_ENABLE_MSR, %ecx
  rdmsr
  btr $(MISC_HIDE_NO_EXECUTE - 32), %edx
  wrmsr
1:
  mov $CR4_KERNEL, %eax
  mov %eax, %cr4
  lea boot_root(%ebx), %eax
  mov %eax, %cr3
  mov $EFER_MSR, %ecx
  rdmsr
  or $EFER_KERNEL, %eax
  wrmsr
  mov $CR0_KERNEL, %eax
  mov %eax, %cr0
  ljmp *2f(%ebx)
2:
  MOVABLE 1f
  .short KERNEL_CODE_SELECTOR
.code64
1:
  xor %eax, %eax
  .irp segment, ds, es, fs, gs, ss
  mov %eax, %\segment
  .endr
  mov %ebp, %ebp
  jmp *%rbp

boot_core_in_long_mode:
  mov %ebx, image_displacement
  mov $boot_stack_top, %rsp
  mov $start_kernel, %rax
  call *%rax

// The stack is in memory that only the kernel's own tables map, and they do not map this code.
other_core_in_long_mode:
  mov $other_core_in_image, %rax
  jmp *%rax
.text
FUNCTION other_core_in_image
  .cfi_undefined rip
  mov core_launch + 0, %rax
  mov %rax, %cr3
  mov core_launch + 8, %rsp
  call start_other_core
END other_core_in_image

// Copied to a page in the first megabyte.
.section .boot
.code16
.globl trampoline_start, trampoline_end
trampoline_start:
  cli
  lgdtl %cs:boot_gdt_pointer - trampoline_start
  mov %cs:1f - trampoline_start, %ebx
  mov $CR0_PROTECTED, %eax
  mov %eax, %cr0
  ljmpl *%cs:2f - trampoline_start
1:
  MOVABLE 0
2:
  MOVABLE other_core_entry
  .short 8
boot_gdt_pointer:
  .short boot_gdt_end - boot_gdt - 1
  MOVABLE boot_gdt
trampoline_end:

  .balign 8
boot_gdt:
  .quad 0
  .quad 0x00cf9b000000ffff  // 32-bit code
  .quad 0x00af9b000000ffff  // 64-bit code
  .quad 0x00cf93000000ffff  // data
boot_gdt_end:

// The first 4 GiB, at zero and at DIRECT_MAP_BASE, and the image at KERNEL_IMAGE_BASE.
  .balign 4096
boot_root:
  TABLE_ENTRY low_directories
  .fill 255, 8
  TABLE_ENTRY low_directories
  .fill 254, 8
  TABLE_ENTRY image_directories
low_directories:
  .irp gibibyte, 0, 1, 2, 3
  TABLE_ENTRY large_pages+\gibibyte*4096
  .endr
  .fill 508, 8
image_directories:
  .fill 510, 8
  TABLE_ENTRY image_pages
  .quad 0
image_pages:
  .set address, 0
  .rept 512
  MOVABLE address+LARGE_PAGE
  .long 0
  .set address, address + 0x200000
  .endr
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
