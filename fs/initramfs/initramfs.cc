#include "fs/initramfs/initramfs.hh"

#include "fs/initramfs/cpio.hh"
#include "fs/memfs/file.hh"
#include "fs/names/naming.hh"
#include "kernel/dev/console/console.hh"

namespace {

using Header = CpioReader::Header;

[[noreturn]] void out_of_memory() { panic("the initramfs does not fit in memory"); }

// An inode that later entries may name again, or whose time they may disturb.
struct Remembered : SlabAllocated<Remembered> {
  Header header;
  Ref<Inode> inode;
  Remembered* next;
};

class Unpacker : Pinned {
 public:
  Unpacker(const FsContext& context, BootImage& image)
      : context_(context), image_(image), reader_(image) {}
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* memory) { free_object(memory); }

  void run() {
    while (image_.find_archive()) {
      while (std::optional<CpioReader::Member> member = reader_.next()) unpack(*member);
      finish_archive();
    }
  }

 private:
  void unpack(const CpioReader::Member& member) {
    const auto& [header, name, target] = member;
    Result<Inode*> inode = place(header, name, target);
    if (inode.error() == ENOMEM || inode.error() == ENOSPC) out_of_memory();
    if (inode) {
      if ((*inode)->as_regular()) fill(static_cast<MemfsFile&>(**inode));
      set_attributes(**inode, header);
    } else {
      log_warning("initramfs: cannot create %s (error %d)", name.begin(), inode.error());
    }
  }

  Result<Inode*> place(const Header& header, std::string_view path, std::string_view target) {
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
      TRY(create_symbolic_link(root_user_, leaf, target));
    } else {
      TRY(create_node(root_user_, leaf, header.mode & 0xffff, device));
    }
    Inode* inode = &TRY(leaf.directory->lookup(leaf.name))->inode();
    if (!linked && (header.links > 1 || inode->is_directory())) remember(header, *inode);
    return inode;
  }

  void fill(MemfsFile& file) {
    for (u64 offset = 0;;) {
      std::span<const u8> piece = reader_.take_contents();
      if (piece.empty()) return;
      IoBuffer from = IoBuffer::of_kernel({const_cast<u8*>(piece.data()), piece.size()});
      if (!file.write(from, offset, piece.size(), MemfsFile::kMaxSize)) out_of_memory();
      offset += piece.size();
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

  const FsContext& context_;
  BootImage& image_;
  CpioReader reader_;
  const Credentials root_user_;
  std::array<Remembered*, 256> remembered_{};
};

}  // namespace

void unpack_initramfs(const FsContext& context, std::span<const u8> archive,
                      void (*consumed)(size_t)) {
  BootImage image(archive, consumed);
  auto* unpacker = new Unpacker(context, image);  // it is too large for the stack
  if (!unpacker) out_of_memory();
  unpacker->run();
  delete unpacker;
  consumed(archive.size());
}
