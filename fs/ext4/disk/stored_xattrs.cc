#include "fs/ext4/disk/stored_xattrs.hh"

namespace ext4 {
namespace {

// The attributes follow it. It is zero, or anything else, if there are none.
u32* mark_in(const InodeRecord& record) {
  const u8* end_of_fields = bytes_of(record).data() + InodeRecord::kBaseSize + record.extra_size;
  return reinterpret_cast<u32*>(const_cast<u8*>(end_of_fields));
}

}  // namespace

size_t StoredXattrs::bytes_in_record(const Layout& layout, u16 extra_size) {
  size_t taken = InodeRecord::kBaseSize + extra_size + sizeof(u32);
  bool has_any = extra_size > 0 && extra_size % sizeof(u32) == 0 && taken < layout.super.inode_size;
  return has_any ? layout.super.inode_size - taken : 0;
}

u32 StoredXattrs::checksum_of(const Buffer& buffer) const {
  const Layout& layout = volume_.layout;
  if (!layout.has_checksums()) return 0;
  return checksum_without(checksum(layout.seed, bytes_of(buffer.block)),
                          {buffer.at(), layout.block_size}, buffer.at<XattrHeader>()->checksum);
}

Result<Buffer*> StoredXattrs::read_block(u64 block) {
  const Layout& layout = volume_.layout;
  if (layout.may_belong_to_file({block, 1})) {
    Buffer* buffer = TRY(volume_.buffers.read(block));
    const auto& header = *buffer->at<XattrHeader>();
    if (header.magic == XattrHeader::kMagic && header.blocks == 1 &&
        (!layout.has_checksums() || header.checksum == checksum_of(*buffer))) {
      return buffer;
    }
  }
  return layout.damaged("the block of attributes of inode", inode_);
}

Result<StoredXattrs::Found> StoredXattrs::read(const InodeRecord& record) {
  const Layout& layout = volume_.layout;
  Found found;
  if (layout.super.inode_size > InodeRecord::kBaseSize)
    found.bytes_in_record = bytes_in_record(layout, record.extra_size);
  if (found.bytes_in_record && *mark_in(record) == XattrHeader::kMagic)
    found.in_record = {{reinterpret_cast<u8*>(mark_in(record) + 1), found.bytes_in_record}, 0};
  if (record.xattr_block()) {
    Buffer& buffer = *TRY(read_block(record.xattr_block()));
    found.in_block = {{buffer.at(), layout.block_size}, sizeof(XattrHeader)};
    found.owns_block = buffer.at<XattrHeader>()->users == 1;
  }
  if (found.in_record.is_sound() && found.in_block.is_sound()) return found;
  return layout.damaged("an attribute of inode", inode_);
}

void StoredXattrs::store_in_record(InodeRecord& record, std::span<u8> bytes) {
  volume_.layout.super.compatible |= kExtendedAttributes;
  *mark_in(record) = XattrArea(bytes, 0).empty() ? 0 : XattrHeader::kMagic;
  copy_bytes(mark_in(record) + 1, bytes.data(), bytes.size());
}

void StoredXattrs::set_block(InodeRecord& record, u64 block) const {
  i64 each = record.flags & InodeRecord::kCountsWholeBlocks
                 ? 1
                 : volume_.layout.block_size / InodeRecord::kSector;
  u64 sectors = join(record.sectors_low, u32{record.sectors_high}) + (block ? each : -each);
  record.sectors_low = sectors, record.sectors_high = sectors >> 32;
  record.xattr_block_low = block, record.xattr_block_high = block >> 32;
}

Result<> StoredXattrs::release_block(InodeRecord& record) {
  if (!record.xattr_block()) return {};
  Buffer& buffer = *TRY(read_block(record.xattr_block()));
  set_block(record, 0);
  auto& header = *buffer.at<XattrHeader>();
  if (header.users <= 1) return volume_.free_metadata({buffer.block, 1});
  volume_.buffers.edit(buffer);
  header.users--;
  header.checksum = checksum_of(buffer);
  return {};
}

Result<> StoredXattrs::store_block(InodeRecord& record, std::span<u8> bytes) {
  XattrArea area(bytes, sizeof(XattrHeader));
  if (area.empty()) return release_block(record);
  if (record.xattr_block() && TRY(read_block(record.xattr_block()))->at<XattrHeader>()->users > 1)
    TRY(release_block(record));
  if (!record.xattr_block()) set_block(record, TRY(volume_.allocate_metadata(0)));

  volume_.layout.super.compatible |= kExtendedAttributes;
  Buffer& buffer = volume_.buffers.replace(record.xattr_block());
  copy_bytes(buffer.at(), bytes.data(), bytes.size());
  auto& header = *buffer.at<XattrHeader>();
  header = {.magic = XattrHeader::kMagic, .users = 1, .blocks = 1, .hash = area.hash()};
  header.checksum = checksum_of(buffer);
  return {};
}

}  // namespace ext4
