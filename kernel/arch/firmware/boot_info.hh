// What the boot loader tells the kernel.
#pragma once

#include "kernel/lib/base.hh"

struct PhysicalRange {
  u64 start = 0, end = 0;
};

// As Multiboot2 lays it out. For text, the width and height are in characters.
struct Framebuffer {
  enum Kind : u8 { kColour = 1, kText = 2 };

  u64 address;
  u32 pitch, width, height;
  u8 bits_per_pixel;
  Kind kind;
};

struct BootInfo {
  std::string_view command_line;
  std::span<const PhysicalRange> memory;  // usable RAM
  PhysicalRange initramfs;
  Framebuffer framebuffer{};
  const u8* acpi_root = nullptr;  // a copy of the RSDP, if the loader gave one

  // The value of `name=value` on the command line, or the empty string for a bare `name`.
  // With a prefix, only values that start with it count, and it is left off.
  std::optional<std::string_view> option(std::string_view name, std::string_view prefix = {}) const;
  std::optional<u64> number(std::string_view name) const;
};

const BootInfo& boot_info();
// Copies it all, from a Multiboot or Multiboot2 loader, before any memory is reused.
void read_boot_info(u32 magic, u64 address);
