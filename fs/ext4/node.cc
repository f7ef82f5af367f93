#include "fs/ext4/node.hh"

#include "fs/ext4/directory.hh"
#include "fs/ext4/file.hh"
#include "fs/ext4/file_system.hh"
#include "fs/vfs/inode_flags.hh"
#include "fs/vfs/special_node.hh"
#include "fs/vfs/symbolic_link.hh"

namespace ext4 {
namespace {

static_assert(kInodeFlags == InodeRecord::kUsersFlags);

class StoredLink final : public WithNode<SymbolicLink>, public SlabAllocated<StoredLink> {
 public:
  using SlabAllocated<StoredLink>::operator new;
  using SlabAllocated<StoredLink>::operator delete;
  StoredLink(Node& node, const InodeAttributes& attributes, HeapArray<char> target)
      : WithNode(node, attributes, std::move(target)) {}
};

class StoredSpecial final : public WithNode<SpecialNode>, public SlabAllocated<StoredSpecial> {
 public:
  using SlabAllocated<StoredSpecial>::operator new;
  using SlabAllocated<StoredSpecial>::operator delete;
  StoredSpecial(Node& node, const InodeAttributes& attributes)
      : WithNode(node, attributes, node.device) {}
};

Result<Ref<Inode>> construct(Node& node, const InodeAttributes& attributes) {
  if (S_ISREG(attributes.mode)) return make_ref<StoredFile>(node, attributes);
  if (S_ISDIR(attributes.mode)) return make_ref<StoredDirectory>(node, attributes);
  if (!S_ISLNK(attributes.mode)) return make_ref<StoredSpecial>(node, attributes);
  if (node.is_on_disk) return make_ref<StoredLink>(node, attributes, std::move(node.target));
  auto copy = TRY(HeapArray<char>::create(node.target.size()));
  std::ranges::copy(node.target, copy.begin());
  return make_ref<StoredLink>(node, attributes, std::move(copy));
}

}  // namespace

Node& node_of(Inode& inode) {
  switch (inode.type()) {
    case S_IFREG: return static_cast<StoredFile&>(inode).node;
    case S_IFDIR: return static_cast<StoredDirectory&>(inode).node;
    case S_IFLNK: return static_cast<StoredLink&>(inode).node;
    default: return static_cast<StoredSpecial&>(inode).node;
  }
}

Result<Ref<Inode>> make_inode(Node& node, u32 links) {
  const Attributes& own = node.attributes;
  Result<Ref<Inode>> made =
      construct(node, {&node.file_system, own.mode, own.user, own.group, links, node.number});
  if (!made) return node.detach(), Error(made.error());
  if (node.is_on_disk) {
    store_inode_flags(**made, own.flags);
    InodeCounters& counters = (*made)->counters;
    counters.set_time(InodeCounters::kAccessed, own.accessed);
    counters.set_time(InodeCounters::kChanged, own.modified);
    counters.set_time_of_change(own.changed);
  }
  return made;
}

Node::Node(FileSystem& file_system, u32 number)
    : StoredInode(file_system.volume, number), file_system(file_system) {
  file_system.ref_scalable();
}

void Node::detach() {
  FileSystem& owner = file_system;
  inode_.store(nullptr, relaxed);
  if (is_forgotten) {
    delete this;
  } else if (owner.log.add_released(*this)) {
    owner.committer.commit_soon();
  }
  owner.unref_scalable();
}

// The committer clears the flag and then reads the attributes, so it sees this change or the flag.
void Node::note_change() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!is_changed.load(relaxed)) file_system.log.add_changed(*this);
}

void Node::note_change_of_contents() {
  note_change();
  commit_of_contents = file_system.committer.next_commit();
}

bool Node::refresh() {
  Borrowed<Inode> own = inode();
  if (!own) return false;
  Status status;
  own->describe(status, STATX_ATIME | STATX_MTIME | STATX_CTIME);
  auto time = [](u64 seconds, u64 nanoseconds) {
    return make_timestamp(static_cast<i64>(seconds), static_cast<i64>(nanoseconds));
  };
  Attributes now = {status.st_mode,
                    status.st_uid,
                    status.st_gid,
                    time(status.st_atime, status.st_atime_nsec),
                    time(status.st_mtime, status.st_mtime_nsec),
                    time(status.st_ctime, status.st_ctime_nsec),
                    inode_flags(*own)};
  return std::exchange(attributes, now) != now;
}

Result<> Node::require_extents() {
  if (has_extents()) return {};
  Holding locked(volume.mutex);
  AtExit trim([this] { volume.buffers.trim(Buffers::kMostClean); });
  return load_extents();
}

}  // namespace ext4
