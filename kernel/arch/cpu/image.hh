// Where the boot loader put the kernel.
#pragma once

#include "kernel/arch/cpu/layout.hh"

// How far above the address that it was linked for. boot.S sets it.
extern "C" u64 image_displacement;

inline u64 image_physical(const void* symbol) {
  return reinterpret_cast<u64>(symbol) - KERNEL_IMAGE_BASE + image_displacement;
}

// The first core's copy of the per-core variables.
extern "C" const u8 percpu_start[], percpu_end[];
