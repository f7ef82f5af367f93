#include "fs/initramfs/initramfs.hh"

#include "fs/initramfs/cpio.hh"
#include "fs/memfs/file.hh"
#include "fs/names/naming.hh"
#include "kernel/dev/console/console.hh"

namespace {

using Header = CpioReader::Header;
constexpr size_t kBytesBetweenReleases = 1 << 20;

// An inode that later entries may name again, or whose time they may disturb.
struct Remembered : SlabAllocated<Remembered> {
  Header header;
  Ref<Inode> inode;
  Remembered* next;
};

class Unpacker : Pinned {
 public:
  Unpacker(const FsContext& context, std::span<const u8> archive, void (*consumed)(size_t))
      : context_(context), reader_(archive), consumed_(consumed) {}

  void run() {
    while (!reader_.at_end()) {
      while (std::optional<CpioReader::Member> member = reader_.next()) unpack(*member);
      if (reader_.problem()) damaged(reader_.problem());
      finish_archive();
    }
  }

 private:
  [[noreturn]] void damaged(const char* problem) const {
    panic("the initramfs is damaged: %s, at byte %zu", problem, reader_.offset());
  }

  void unpack(const CpioReader::Member& member) {
    const auto& [header, name, contents, contents_offset] = member;
    Result<Inode*> inode = place(header, name, contents);
    if (inode.error() == ENOMEM || inode.error() == ENOSPC) out_of_memory();
    if (inode) {
      if ((*inode)->as_regular()) fill(static_cast<MemfsFile&>(**inode), contents, contents_offset);
      set_attributes(**inode, header);
    } else {
      log_warning("initramfs: cannot create %s (error %d)", name.begin(), inode.error());
    }
    release_up_to(reader_.offset());
  }

  Result<Inode*> place(const Header& header, std::string_view path, std::string_view contents) {
    PathWalk walk(context_, root_user_);
    Leaf leaf = TRY(walk.find_leaf(path));
    if (Result<Path> old = walk.resolve(leaf, Follow::kNo)) {
      bool was_directory = old->inode->is_directory();
      if (was_directory && S_ISDIR(header.mode)) return old->inode.get();
      TRY(was_directory ? remove_directory(root_user_, leaf) : remove_file(root_user_, leaf));
    }

    Inode* linked = find_linked(header);
    u32 device = device_number(header.represented_major, header.represented_minor);
    if (linked) {
      TRY(create_hard_link(root_user_, leaf, Path::of(*leaf.mount, *linked)));
    } else if (S_ISLNK(header.mode)) {
      if (contents.size() >= PATH_MAX) damaged("a symbolic link is too long");
      TRY(create_symbolic_link(root_user_, leaf, up_to_terminator(contents)));
    } else {
      TRY(create_node(root_user_, leaf, header.mode & 0xffff, device));
    }
    Inode* inode = &TRY(leaf.directory->lookup(leaf.name))->inode();
    if (!linked && (header.links > 1 || inode->is_directory())) remember(header, *inode);
    return inode;
  }

  void fill(MemfsFile& file, std::string_view contents, size_t contents_offset) {
    auto* bytes = reinterpret_cast<u8*>(const_cast<char*>(contents.data()));
    IoBuffer from = IoBuffer::of_kernel({bytes, contents.size()});
    while (from.remaining() > 0) {
      size_t count = std::min(from.remaining(), kBytesBetweenReleases);
      if (!file.write(from, from.done(), count, MemfsFile::kMaxSize)) out_of_memory();
      release_up_to(contents_offset + from.done());
    }
  }

  static void set_attributes(Inode& inode, const Header& header) {
    inode.set_owner(header.user, header.group);
    inode.set_permissions(header.mode & 07777);
    set_times(inode, header);
  }
  static void set_times(Inode& inode, const Header& header) {
    inode.counters.set_time(InodeCounters::kAccessed, make_timestamp(header.modified, 0));
    inode.counters.set_time(InodeCounters::kChanged, make_timestamp(header.modified, 0));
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
  Inode* find_linked(const Header& header) {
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
  CpioReader reader_;
  void (*const consumed_)(size_t);
  const Credentials root_user_;
  size_t released_ = 0;
  std::array<Remembered*, 256> remembered_{};
};

}  // namespace

void unpack_initramfs(const FsContext& context, std::span<const u8> archive,
                      void (*consumed)(size_t)) {
  Unpacker(context, archive, consumed).run();
  consumed(archive.size());
}
