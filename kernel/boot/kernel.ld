/* The kernel's image. The code that starts it is linked at its usual physical address, and all the
   rest at KERNEL_IMAGE_BASE above that. */
#include "kernel/arch/cpu/layout.hh"

ENTRY(boot_entry)

#define LOADED(section) AT(ADDR(section) - KERNEL_IMAGE_BASE)

PHDRS {
  boot PT_LOAD;
  image PT_LOAD;
}

SECTIONS {
  . = 2M;
  image_start = . + KERNEL_IMAGE_BASE;
  .boot : { KEEP(*(.multiboot)) *(.boot) } :boot

  . = ALIGN(4K) + KERNEL_IMAGE_BASE;
  .text : LOADED(.text) {
    text_start = .;
    *(EXCLUDE_FILE(*lwip.o) .text EXCLUDE_FILE(*lwip.o) .text.*)

    /* The original of lwIP, which never runs: see kernel/net/lwip/copies.hh. */
    . = ALIGN(4K);
    lwip_start = .;
    *lwip.o(.text .text.*)
    . = ALIGN(4K);
    lwip_data = .;
    *lwip.o(.rodata .rodata.* .data .data.* .bss .bss.* COMMON)
    *(.got .got.plt)
    . = ALIGN(4K);
    lwip_end = .;
    text_end = .;
  } :image

  .rodata ALIGN(4K) : LOADED(.rodata) {
    *(.rodata .rodata.* .data.rel.ro*)
    . = ALIGN(8);
    constructors_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    constructors_end = .;
    smap_sites_start = .;
    KEEP(*(.smap_sites))
    smap_sites_end = .;
    inline_copies_start = .;
    KEEP(*(.inline_copies))
    inline_copies_end = .;
  }

  /* scripts/backtrace_table.py fills this in. */
  .backtrace ALIGN(8) : LOADED(.backtrace) {
    backtrace_table = .;
    QUAD(0)
    . += SIZEOF(.text) + 64K;
  }

  .data ALIGN(4K) : LOADED(.data) {
    data_start = .;
    *(.data .data.*)
  }

  /* The boot core's copy of the per-core variables. */
  .percpu ALIGN(4K) : LOADED(.percpu) {
    percpu_start = .;
    *(.percpu)
    . = ALIGN(4K);
    percpu_end = .;
  }

  .bss : LOADED(.bss) { *(.bss .bss.* COMMON) }
  image_end = ALIGN(4K);

  /* Where its copies lie. */
  lwip_copies = KERNEL_IMAGE_BASE + 1024M;
  lwip_copy_spacing = 1M;
  ASSERT(lwip_end - lwip_start <= lwip_copy_spacing, "lwIP is too large")

  /DISCARD/ : { *(.eh_frame .note.* .comment .fini_array*) }
}
