#include "kernel/arch/firmware/acpi.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/arch/mmu/direct_map.hh"

namespace acpi {
namespace {

bool starts_with(const u8* bytes, std::string_view signature) {
  return std::string_view(reinterpret_cast<const char*>(bytes), signature.size()) == signature;
}

Record bytes_at(u64 physical, u64 size) {
  bool is_there = physical && direct_map::add(physical, size, direct_map::Kind::kMemory);
  return is_there ? Record({at_physical<u8>(physical), size}) : Record();
}

// A copy, which outlasts boot.S's map of the BIOS.
std::array<u8, 36> found_root;

const u8* scan_for_root(u64 start, u64 length) {
  constexpr size_t kChecksummed = 20;
  std::span area = bytes_at(start, length).bytes();
  for (size_t at = 0; at + found_root.size() <= area.size(); at += 16) {
    if (!starts_with(&area[at], "RSD PTR ")) continue;
    u8 sum = 0;
    for (u8 byte : area.subspan(at, kChecksummed)) sum += byte;
    if (sum != 0) continue;
    copy_bytes(found_root.data(), &area[at], found_root.size());
    return found_root.data();
  }
  return nullptr;
}

const u8* find_root() {
  constexpr u64 kExtendedBiosArea = 0x40e;
  return boot_info().acpi_root
             ?: scan_for_root(u64{bytes_at(kExtendedBiosArea, 2).at<u16>(0)} << 4, 1024)
                    ?: scan_for_root(0xe0000, 0x20000);
}

Record root_pointer() {
  static const u8* const root = find_root();
  if (!root) return {};
  bool is_extended = root[15] >= 2;
  return Record({root, is_extended ? 36U : 20U});
}

}  // namespace

Record table_at(u64 physical) {
  constexpr u32 kLargest = 16 << 20;  // or a damaged length would map the holes beyond it
  u32 size = bytes_at(physical, kHeaderSize).at<u32>(4);
  return size >= kHeaderSize && size <= kLargest ? bytes_at(physical, size) : Record();
}

Record find_table(std::string_view signature, unsigned skip) {
  Record root = root_pointer(), index = table_at(root.at<u64>(24));
  bool is_extended = !index.bytes().empty();
  if (!is_extended) index = table_at(root.at<u32>(16));
  for (size_t at = kHeaderSize; at < index.bytes().size(); at += is_extended ? 8 : 4) {
    u64 address = is_extended ? index.at<u64>(at) : index.at<u32>(at);
    std::span header = bytes_at(address, kHeaderSize).bytes();
    if (!header.empty() && starts_with(header.data(), signature) && skip-- == 0)
      return table_at(address);
  }
  return {};
}

}  // namespace acpi
