#include "fs/ext4/xattrs.hh"

#include <linux/xattr.h>

#include "fs/ext4/disk/insist.hh"
#include "fs/ext4/disk/stored_xattrs.hh"
#include "fs/ext4/file_system.hh"
#include "fs/vfs/inode_extras.hh"
#include "kernel/sched/errand.hh"

namespace ext4 {
namespace {

// Any other kind is kept among those that programs cannot see: under "system.", with its number as
// two letters.
constexpr std::array<std::pair<u8, std::string_view>, 5> kPrefixes = {
    {{1, XATTR_USER_PREFIX},
     {2, XATTR_NAME_POSIX_ACL_ACCESS},
     {3, XATTR_NAME_POSIX_ACL_DEFAULT},
     {4, XATTR_TRUSTED_PREFIX},
     {6, XATTR_SECURITY_PREFIX}}};

using FullName = FixedText<sizeof XATTR_NAME_POSIX_ACL_DEFAULT + UINT8_MAX>;

void print_name(const Xattr& attribute, FullName& text) {
  auto known = std::ranges::find(kPrefixes, attribute.prefix, [](auto each) { return each.first; });
  if (known != kPrefixes.end()) {
    text.append(known->second);
  } else {
    text.print(XATTR_SYSTEM_PREFIX "%c%c", 'a' + attribute.prefix / 16,
               'a' + attribute.prefix % 16);
  }
  text.append(attribute.name);
}

Xattr as_stored(const Xattrs::Attribute& attribute) {
  std::string_view name = attribute.name.data();
  std::span<const u8> value(attribute.value.data(), attribute.value.size());
  for (auto [number, prefix] : kPrefixes) {
    if (name.starts_with(prefix))
      return {number, {name.begin() + prefix.size(), name.end()}, value};
  }
  name.remove_prefix(XATTR_SYSTEM_PREFIX_LEN);
  return {
      static_cast<u8>((name[0] - 'a') * 16 + name[1] - 'a'), {name.begin() + 2, name.end()}, value};
}

bool fits(const XattrChange& change, XattrPlaces::Place place, size_t bytes) {
  size_t used = as_stored(*change.fresh).size();
  for (const Xattrs::Attribute& each : change.all) {
    if (each.place == place && &each != change.old) used += as_stored(each).size();
  }
  return used <= XattrArea::room_in(bytes);
}

}  // namespace

void XattrPlaces::begin_new(const Node& node) {
  bytes_in_record_ = StoredXattrs::bytes_in_record(node.volume.layout);
}

Result<> XattrPlaces::load(Node& node, Inode& inode) {
  const InodeRecord& record = *TRY(node.volume.read_inode(node.number));
  StoredXattrs::Found found = TRY(StoredXattrs(node.volume, node.number).read(record));
  bytes_in_record_ = found.bytes_in_record, owns_block_ = found.owns_block;
  auto take = [&](const XattrArea& area, Place place) {
    return area.for_each([&](const Xattr& attribute) -> Result<> {
      FullName name;
      print_name(attribute, name);
      Xattrs& all = TRY(inode.make_extras())->xattrs;
      Result<> added = all.add_stored(name.view(), attribute.value, place);
      if (added.error() != EUCLEAN) return added;
      return node.volume.layout.damaged("an access control list of inode", node.number);
    });
  };
  TRY(take(found.in_record, kRecord));
  return take(found.in_block, kBlock);
}

Result<> XattrPlaces::admit(Node& node, const XattrChange& change) {
  TRY(node.file_system.check_healthy());
  u8 places = change.old ? change.old->place : 0;
  if (change.fresh) {
    bool is_small = fits(change, kRecord, bytes_in_record_);
    if (!is_small && !fits(change, kBlock, node.volume.layout.block_size - sizeof(XattrHeader)))
      return Error(ENOSPC);
    places |= change.fresh->place = is_small ? kRecord : kBlock;
  }
  if (places & kBlock && !owns_block_ && !has_reserved_block_) TRY(reserve_block(node, change));
  changed_.store(changed_.load(relaxed) | places, relaxed);
  return {};
}

// A write takes a file's capabilities away, and a full disk must not save them.
Result<> XattrPlaces::reserve_block(Node& node, const XattrChange& change) {
  Space::Claim claim = FileSystem::callers_claim();
  if (!change.fresh && change.old->name.data() == std::string_view(XATTR_NAME_CAPS)) {
    node.volume.space.overdraw(1);
  } else if (!node.volume.space.reserve(1, claim)) {
    return after_errand(
        [owner = Ref(node.file_system), claim] { return owner->await_space(1, claim); });
  }
  has_reserved_block_ = true;
  return {};
}

void XattrPlaces::give_back_block(Node& node) {
  if (std::exchange(has_reserved_block_, false)) node.volume.space.unreserve(1);
}

// An inode that has expired has no name, and so no more need of them.
Result<> XattrPlaces::store_changes(Node& node) {
  Volume& volume = node.volume;
  TRY(volume.make_room(StoredXattrs::kCost));
  auto zeros = [](size_t size) {
    HeapArray<u8> bytes = insist([size] { return HeapArray<u8>::create(std::max(size, 1UZ)); });
    std::ranges::fill(bytes, 0);
    return bytes;
  };
  HeapArray<u8> for_record = zeros(bytes_in_record_), for_block = zeros(volume.layout.block_size);
  std::span record_bytes(for_record.data(), bytes_in_record_);
  std::span block_bytes(for_block.data(), for_block.size());

  Borrowed<Inode> inode = node.inode();
  if (!inode) return {};
  u8 places = 0;
  bool had_reserved_block = false;
  inode->extras()->xattrs.inspect([&](const Xattrs::All& all) {
    XattrArea in_record(record_bytes, 0), in_block(block_bytes, sizeof(XattrHeader));
    for (const Xattrs::Attribute& each : all)
      (each.place == kRecord ? in_record : in_block).add(as_stored(each));
    places = changed_.exchange(0, relaxed);
    if (places & kBlock) owns_block_ = !in_block.empty();
    had_reserved_block = std::exchange(has_reserved_block_, false);
  });
  AtExit unreserve([&] { volume.space.unreserve(had_reserved_block); });

  return volume.edit_inode(node.number, [&](InodeRecord& record) {
    StoredXattrs stored(volume, node.number);
    if (places & kRecord) stored.store_in_record(record, record_bytes);
    return places & kBlock ? stored.store_block(record, block_bytes) : Result<>();
  });
}

}  // namespace ext4
