#include "kernel/dev/block/gpt.hh"

#include "kernel/dev/block/batch.hh"
#include "kernel/lib/crc32.hh"
#include "kernel/lib/string.hh"
#include "kernel/log/log.hh"
#include "kernel/mem/page.hh"

namespace block {
namespace {

struct Header {
  std::array<char, 8> signature;
  u32 revision, size, checksum, reserved;
  u64 own_sector, other_sector, first_usable, last_usable;
  std::array<u8, 16> disk_id;
  u64 entries_sector;
  u32 entry_count, entry_size, entries_checksum;
};
constexpr size_t kSmallestHeader = 92;

struct Entry {
  std::array<u64, 2> type, id;
  u64 first_sector, last_sector;
};
constexpr size_t kSmallestEntry = 128;

constexpr unsigned kBufferOrder = 4;  // four times the usual table
constexpr size_t kBufferSize = kPageSize << kBufferOrder;

u32 checksum_of(std::span<const u8> bytes) { return ~extend_crc<kCrc32>(~0U, bytes); }

Result<std::span<u8>> read(Device& disk, u64 sector, size_t size, u8* buffer) {
  if (sector >= disk.sectors || size > kBufferSize) return Error(EINVAL);
  Batch batch(disk, Batch::Waiting::kSpin);
  for (size_t at = 0; at < size; at += disk.disk.sector_size) {
    batch.read(sector * disk.disk.sector_size + at, {buffer + at, disk.disk.sector_size});
    if ((at + disk.disk.sector_size) % kPageSize == 0) TRY(batch.finish());
  }
  TRY(batch.finish());
  return std::span(buffer, size);
}

// ENOENT if the sector has no table's header, and EINVAL if the table is damaged.
Result<> read_table(Device& disk, u64 sector, u8* buffer) {
  std::span<u8> bytes = TRY(read(disk, sector, disk.disk.sector_size, buffer));
  auto header = load_unaligned<Header>(buffer);
  if (std::string_view(header.signature.data(), header.signature.size()) != "EFI PART")
    return Error(ENOENT);
  zero_bytes(buffer + offsetof(Header, checksum), sizeof header.checksum);
  if (header.size < kSmallestHeader || header.size > bytes.size() ||
      checksum_of(bytes.first(header.size)) != header.checksum || header.own_sector != sector ||
      header.entry_size < kSmallestEntry) {
    return Error(EINVAL);
  }

  bytes =
      TRY(read(disk, header.entries_sector, u64{header.entry_count} * header.entry_size, buffer));
  if (checksum_of(bytes) != header.entries_checksum) return Error(EINVAL);
  for (unsigned index = 0; index < header.entry_count; index++) {
    auto entry = load_unaligned<Entry>(buffer + size_t{index} * header.entry_size);
    if (!(entry.type[0] | entry.type[1]) || entry.first_sector > entry.last_sector ||
        entry.first_sector < header.first_usable || entry.last_sector > header.last_usable ||
        entry.last_sector >= disk.sectors) {
      continue;
    }
    TRY(disk.add_partition(index + 1, entry.first_sector,
                           entry.last_sector - entry.first_sector + 1));
  }
  return {};
}

}  // namespace

Result<> read_partitions(Device& disk) {
  if (disk.sectors < 2) return {};
  Page* buffer = TRY(or_no_memory(allocate_block(kBufferOrder)));
  AtExit discard([buffer] { free_block(buffer); });
  int error = read_table(disk, 1, buffer->data()).error();
  if (!error || error == ENOENT || error == ENOMEM) return Error(error == ENOMEM ? ENOMEM : 0);
  bool has_backup = static_cast<bool>(read_table(disk, disk.sectors - 1, buffer->data()));
  log_warning("%.*s: its table of partitions cannot be read; %s",
              static_cast<int>(disk.name().size()), disk.name().data(),
              has_backup ? "using the backup" : "nor can the backup");
  return {};
}

}  // namespace block
