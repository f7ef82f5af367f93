// The vDSO's file, in a page of its own. The assembler refuses one that has outgrown the page.

.section .rodata.vdso, "a"
.balign 4096
.globl vdso_image
vdso_image:
  .incbin "vdso.so"
  .org vdso_image + 4096
