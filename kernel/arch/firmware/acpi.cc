#include "kernel/arch/firmware/acpi.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/boot_info.hh"

namespace acpi {
namespace {

bool starts_with(const u8* bytes, std::string_view signature) {
  return std::string_view(reinterpret_cast<const char*>(bytes), signature.size()) == signature;
}

const u8* scan_for_root(u64 start, u64 length) {
  constexpr size_t kChecksummed = 20;
  for (u64 at = start; at < start + length; at += 16) {
    const u8* candidate = at_physical<u8>(at);
    if (!starts_with(candidate, "RSD PTR ")) continue;
    u8 sum = 0;
    for (u8 byte : std::span(candidate, kChecksummed)) sum += byte;
    if (sum == 0) return candidate;
  }
  return nullptr;
}

Record root_pointer() {
  constexpr u64 kExtendedBiosArea = 0x40e;
  static const u8* root;
  if (!root) root = boot_info().acpi_root;
  if (!root) root = scan_for_root(u64{*at_physical<u16>(kExtendedBiosArea)} << 4, 1024);
  if (!root) root = scan_for_root(0xe0000, 0x20000);
  if (!root) return {};
  bool is_extended = root[15] >= 2;
  return Record({root, is_extended ? 36U : 20U});
}

}  // namespace

bool is_mapped(u64 physical, u64 size) {
  return physical != 0 && physical < boot_info().mapped_end &&
         size <= boot_info().mapped_end - physical;
}

Record table_at(u64 physical) {
  if (!is_mapped(physical, kHeaderSize)) return {};
  u32 size = load_unaligned<u32>(at_physical(physical + 4));
  return is_mapped(physical, size) ? Record({at_physical<u8>(physical), size}) : Record();
}

Record find_table(std::string_view signature) {
  Record root = root_pointer();
  u64 extended = root.at<u64>(24);
  Record index = table_at(extended ? extended : root.at<u32>(16));
  for (size_t at = kHeaderSize; at < index.bytes().size(); at += extended ? 8 : 4) {
    Record table = table_at(extended ? index.at<u64>(at) : index.at<u32>(at));
    if (table.bytes().size() >= kHeaderSize && starts_with(table.bytes().data(), signature))
      return table;
  }
  return {};
}

}  // namespace acpi
