// Stands in for the kernel's header of the same name: explore/tlb_test.cc has a model of the TLB.
#pragma once

#include "kernel/lib/base.hh"

namespace cpu {
u64 read_cr3();
void write_cr3(u64 value);
void invalidate_page(u64 address);
void invalidate_all();
}  // namespace cpu
