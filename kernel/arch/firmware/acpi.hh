// The firmware's ACPI tables. They lie in memory that the kernel never reuses.
#pragma once

#include "kernel/lib/string.hh"

namespace acpi {

// A table, or an entry in one. Offsets are those of the ACPI specification.
class Record {
 public:
  constexpr Record() = default;
  explicit Record(std::span<const u8> bytes) : bytes_(bytes) {}
  std::span<const u8> bytes() const { return bytes_; }

  // Zero if the record is too short, as older versions are, or was not found.
  template <class T>
  T at(size_t offset) const {
    return offset + sizeof(T) <= bytes_.size() ? load_unaligned<T>(&bytes_[offset]) : T{};
  }

  // Calls visit(type, Record) for the entries that start at `offset`, each with a Field for its
  // type and one for its length.
  template <class Field = u8>
  void for_each_entry(size_t offset, auto visit) const {
    for (Field length;
         (length = at<Field>(offset + sizeof(Field))) && offset + length <= bytes_.size();
         offset += length) {
      visit(at<Field>(offset), Record(bytes_.subspan(offset, length)));
    }
  }

 private:
  std::span<const u8> bytes_;
};

inline constexpr size_t kHeaderSize = 36;

// Each maps the table, if it is not mapped yet, so the first look at a table belongs to boot.
Record find_table(std::string_view signature, unsigned skip = 0);
Record table_at(u64 physical);

// The offset at which the MADT's entries start, and their types.
inline constexpr size_t kMadtEntries = 44;
enum MadtType : u8 { kLocalApic = 0, kIoApic = 1, kSourceOverride = 2, kLocalX2Apic = 9 };

}  // namespace acpi
