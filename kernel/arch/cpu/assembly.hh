// Macros for the assembly files.
#pragma once

#include "kernel/arch/cpu/layout.hh"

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
#endif
    // clang-format on
