#include "fs/initramfs.hh"

#include "fs/naming.hh"
#include "fs/regular_file.hh"
#include "kernel/drivers/console.hh"

namespace {

// A header is the magic number and then these, each as eight hexadecimal digits.
struct Header {
  u32 number, mode, user, group, links, modified, size;
  u32 major, minor, represented_major, represented_minor, name_size, checksum;
};
constexpr size_t kMagicSize = 6, kFieldDigits = 8, kAlignment = 4;
constexpr size_t kBytesBetweenReleases = 1 << 20;

std::string_view up_to_terminator(std::string_view text) {
  return {text.begin(), std::ranges::find(text, 0)};
}

// An inode that later entries may name again, or whose time they may disturb.
struct Remembered : SlabAllocated<Remembered> {
  Header header;
  Ref<Inode> inode;
  Remembered* next;
};

class Unpacker : Pinned {
 public:
  Unpacker(const FsContext& context, std::span<const u8> archive, void (*consumed)(size_t))
      : context_(context), archive_(archive), consumed_(consumed) {}

  void run() {
    for (;;) {
      while (offset_ < archive_.size() && archive_[offset_] == 0) offset_++;
      if (offset_ == archive_.size()) return;
      while (unpack_entry()) {
      }
      finish_archive();
    }
  }

 private:
  [[noreturn]] void damaged(const char* problem) const {
    panic("the initramfs is damaged: %s, at byte %zu", problem, offset_);
  }

  std::string_view take(size_t size) {
    if (size > archive_.size() - offset_) damaged("it ends too soon");
    return {reinterpret_cast<const char*>(archive_.data()) + std::exchange(offset_, offset_ + size),
            size};
  }
  void skip_padding() { offset_ = std::min(round_up(offset_, kAlignment), archive_.size()); }

  Header take_header() {
    std::string_view magic = take(kMagicSize);
    if (magic != "070701" && magic != "070702") {
      offset_ -= kMagicSize;
      damaged("this is not an uncompressed cpio archive in the newc format");
    }
    std::array<u32, sizeof(Header) / sizeof(u32)> fields{};
    for (u32& field : fields) {
      for (char digit : take(kFieldDigits)) {
        char letter = digit | 0x20;
        bool decimal = digit >= '0' && digit <= '9';
        if (!decimal && (letter < 'a' || letter > 'f')) damaged("a header has a bad number");
        field = field << 4 | (decimal ? digit - '0' : letter - 'a' + 10);
      }
    }
    return std::bit_cast<Header>(fields);
  }

  // Returns false at the archive's trailer.
  bool unpack_entry() {
    Header header = take_header();
    std::string_view name = take(header.name_size);
    if (name.size() < 2 || name.size() > PATH_MAX || name.back() != 0)
      damaged("a name is malformed");
    name = up_to_terminator(name);
    skip_padding();
    if (name == "TRAILER!!!") return false;

    size_t contents_offset = offset_;
    std::string_view contents = take(header.size);
    Result<Inode*> inode = place(header, name, contents);
    if (inode.error() == ENOMEM || inode.error() == ENOSPC) out_of_memory();
    if (inode) {
      if (RegularFile* file = (*inode)->as_regular()) fill(*file, contents, contents_offset);
      set_attributes(**inode, header);
    } else {
      log_warning("initramfs: cannot create %s (error %d)", name.begin(), inode.error());
    }
    skip_padding();
    release_up_to(offset_);
    return true;
  }

  Result<Inode*> place(const Header& header, std::string_view path, std::string_view contents) {
    Leaf leaf;
    PathWalk walk(context_, root_user_);
    TRY(walk.find_leaf(path, leaf));
    if (Result<Location> old = walk.resolve(leaf, Follow::kNo)) {
      bool was_directory = old->inode->is_directory();
      if (was_directory && S_ISDIR(header.mode)) return old->inode;
      TRY(was_directory ? remove_directory(root_user_, leaf) : remove_file(root_user_, leaf));
    }

    Inode* twin = find_twin(header);
    u32 device = device_number(header.represented_major, header.represented_minor);
    if (twin) {
      TRY(create_hard_link(root_user_, leaf, *twin));
    } else if (S_ISLNK(header.mode)) {
      if (contents.size() >= PATH_MAX) damaged("a symbolic link is too long");
      TRY(create_symbolic_link(root_user_, leaf, up_to_terminator(contents)));
    } else {
      TRY(create_node(root_user_, leaf, header.mode & 0xffff, device));
    }
    Inode* inode = TRY(leaf.directory->lookup(leaf.name)).get();
    if (!twin && (header.links > 1 || inode->is_directory())) remember(header, *inode);
    return inode;
  }

  void fill(RegularFile& file, std::string_view contents, size_t contents_offset) {
    auto* bytes = reinterpret_cast<u8*>(const_cast<char*>(contents.data()));
    IoBuffer from = IoBuffer::of_kernel({bytes, contents.size()});
    while (from.remaining() > 0) {
      size_t count = std::min(from.remaining(), kBytesBetweenReleases);
      if (!file.write(from, from.done(), count, RegularFile::kMaxSize)) out_of_memory();
      release_up_to(contents_offset + from.done());
    }
  }

  static void set_attributes(Inode& inode, const Header& header) {
    inode.set_owner(header.user, header.group);
    inode.set_permissions(header.mode & 07777);
    set_times(inode, header);
  }
  static void set_times(Inode& inode, const Header& header) {
    inode.ledger.set_time(Ledger::kAccessed, make_timestamp(header.modified, 0));
    inode.ledger.set_time(Ledger::kChanged, make_timestamp(header.modified, 0));
  }

  Remembered*& chain_of(const Header& header) {
    return remembered_[header.number % remembered_.size()];
  }

  void remember(const Header& header, Inode& inode) {
    auto* entry = new Remembered{{}, header, Ref<Inode>(inode), chain_of(header)};
    if (!entry) out_of_memory();
    chain_of(header) = entry;
  }

  // The inode that an earlier entry made, if this one is another link to it.
  Inode* find_twin(const Header& header) {
    if (header.links < 2 || S_ISDIR(header.mode)) return nullptr;
    for (Remembered* entry = chain_of(header); entry; entry = entry->next) {
      const Header& other = entry->header;
      if (other.number == header.number && other.major == header.major &&
          other.minor == header.minor && other.mode == header.mode) {
        return entry->inode.get();
      }
    }
    return nullptr;
  }

  void finish_archive() {
    for (Remembered*& chain : remembered_) {
      while (Remembered* entry = chain) {
        if (entry->inode->is_directory()) set_times(*entry->inode, entry->header);
        chain = entry->next;
        delete entry;
      }
    }
  }

  void release_up_to(size_t offset) {
    if (offset - released_ >= kBytesBetweenReleases) consumed_(released_ = offset);
  }
  [[noreturn]] static void out_of_memory() { panic("the initramfs does not fit in memory"); }

  const FsContext& context_;
  const std::span<const u8> archive_;
  void (*const consumed_)(size_t);
  const Credentials root_user_;
  size_t offset_ = 0, released_ = 0;
  std::array<Remembered*, 256> remembered_{};
};

}  // namespace

void unpack_initramfs(const FsContext& context, std::span<const u8> archive,
                      void (*consumed)(size_t)) {
  Unpacker(context, archive, consumed).run();
  consumed(archive.size());
}
