/* The vDSO is one read-only page, mapped just after the kernel's clock_page. */

PHDRS {
  image PT_LOAD FLAGS(5) FILEHDR PHDRS;
  dynamic PT_DYNAMIC FLAGS(4);
  unwinding PT_GNU_EH_FRAME;
}

SECTIONS {
  HIDDEN(clock_page = . - 4096);
  . = SIZEOF_HEADERS;
  .hash : { *(.hash) } :image
  .gnu.hash : { *(.gnu.hash) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .gnu.version : { *(.gnu.version) }
  .gnu.version_d : { *(.gnu.version_d) }
  .dynamic : { *(.dynamic) } :image :dynamic
  .eh_frame_hdr : { *(.eh_frame_hdr) } :image :unwinding
  .eh_frame : { *(.eh_frame) } :image
  .text : { *(.rodata .rodata.* .text .text.*) }
  .relocations : { *(.rela.*) }
  /DISCARD/ : { *(.note.* .comment) }
}
ASSERT(SIZEOF(.relocations) == 0, "nothing will relocate the vDSO")

VERSION {
  LINUX_2.6 {
    global: __vdso_*;
    local: *;
  };
}
