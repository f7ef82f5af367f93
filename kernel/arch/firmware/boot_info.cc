#include "kernel/arch/firmware/boot_info.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/string.hh"

namespace {

BootInfo info;
std::array<char, 4096> command_line;
std::array<PhysicalRange, 512> memory;
std::array<u8, 36> acpi_root;

void set_command_line(std::string_view text) {
  info.command_line = {command_line.data(), text.copy(command_line.data(), command_line.size())};
}

// The part of a memory map entry that the two protocols share.
struct [[gnu::packed]] Region {
  u64 start, length;
  u32 type;
};

void add_region(const Region& region) {
  constexpr u32 kUsable = 1;
  constexpr u64 kLimit = u64{1} << 43;  // a PageState has 31 bits for a frame
  size_t count = info.memory.size();
  if (region.type != kUsable || region.start >= kLimit || count == memory.size()) return;
  if (count == 0 || memory[count - 1].end != region.start) memory[count++].start = region.start;
  memory[count - 1].end = std::min(region.start + region.length, kLimit);
  info.memory = {memory.data(), count};
}

struct Module {
  u32 start, end;
};

void add_module(const Module& module) {
  if (info.initramfs.end == 0) info.initramfs = {module.start, module.end};
}

void read_multiboot1(u64 address) {
  struct Header {
    u32 flags, unused[3], command_line, module_count, modules, symbols[4], map_length, map;
  };
  constexpr u32 kHasCommandLine = 1 << 2, kHasModules = 1 << 3, kHasMap = 1 << 6;
  const Header& header = *at_physical<Header>(address);
  if (header.flags & kHasCommandLine) set_command_line(at_physical<char>(header.command_line));
  // This protocol leaves the screen as VGA text. Drawing is slow, so it is left alone if unwanted.
  if (info.option("console", "tty0") || !info.option("console"))
    info.framebuffer = {0xb8000, 160, 80, 25, 16, Framebuffer::kText};
  if (header.flags & kHasModules && header.module_count)
    add_module(*at_physical<Module>(header.modules));
  if (!(header.flags & kHasMap)) return;
  for (u64 at = header.map; at < header.map + header.map_length; at += 4 + *at_physical<u32>(at)) {
    add_region(*at_physical<Region>(at + 4));
  }
}

void read_multiboot2(u64 address) {
  enum Type : u32 {
    kEnd = 0,
    kCommandLine = 1,
    kModule = 3,
    kMap = 6,
    kVideo = 8,
    kOldAcpi = 14,
    kNewAcpi = 15
  };
  struct Tag {
    Type type;
    u32 size;
  };
  for (u64 at = address + 8;;) {
    Tag tag = *at_physical<Tag>(at);
    u64 body = at + sizeof tag, end = at + tag.size;
    switch (tag.type) {
      case kEnd: return;
      case kCommandLine: set_command_line(at_physical<char>(body)); break;
      case kModule: add_module(*at_physical<Module>(body)); break;
      case kVideo: info.framebuffer = *at_physical<Framebuffer>(body); break;
      case kMap:
        for (u64 entry = body + 8; entry < end; entry += *at_physical<u32>(body)) {
          add_region(*at_physical<Region>(entry));
        }
        break;
      case kOldAcpi:
      case kNewAcpi:
        if (info.acpi_root && tag.type == kOldAcpi) break;
        copy_bytes(acpi_root.data(), at_physical(body), std::min(end - body, acpi_root.size()));
        info.acpi_root = acpi_root.data();
        break;
    }
    at = round_up(end, 8);
  }
}

}  // namespace

const BootInfo& boot_info() { return info; }

void read_boot_info(u32 magic, u64 address) {
  constexpr u32 kMultiboot2 = 0x36d76289;
  magic == kMultiboot2 ? read_multiboot2(address) : read_multiboot1(address);
}

std::optional<std::string_view> BootInfo::option(std::string_view name,
                                                 std::string_view prefix) const {
  std::optional<std::string_view> last;
  for (std::string_view rest = command_line; !rest.empty();) {
    std::string_view word = take_word(rest);
    if (word == "--") break;
    if (word.substr(0, word.find('=')) != name) continue;
    word.remove_prefix(std::min(name.size() + 1, word.size()));
    if (word.starts_with(prefix)) last = word.substr(prefix.size());
  }
  return last;
}

std::optional<u64> BootInfo::number(std::string_view name) const {
  std::string_view text = option(name).value_or("");
  return take_decimal(text);
}
