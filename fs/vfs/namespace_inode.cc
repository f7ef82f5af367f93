#include "fs/vfs/namespace_inode.hh"

#include <linux/magic.h>
#include <linux/nsfs.h>

namespace {

class NamespaceSuperblock final : public Superblock, public SlabAllocated<NamespaceSuperblock> {
 public:
  NamespaceSuperblock() : Superblock({.type = "nsfs", .magic = NSFS_MAGIC, .is_synthetic = true}) {}
};

class NamespaceFile final : public File, public SlabAllocated<NamespaceFile> {
 public:
  explicit NamespaceFile(int flags) : File(flags, LastClose::kUnobserved) {}

  Result<long> ioctl(u32 request, u64) override {
    if (request != NS_GET_NSTYPE) return Error(ENOTTY);
    return kNamespaceTypes[NamespaceInode::of(inode())->kind].flag;
  }
};

Mount* hidden_mount;

Result<Ref<Inode>> make_inode(Superblock& superblock, Namespace::Kind kind, Namespace* shown) {
  InodeAttributes attributes = {
      .superblock = &superblock,
      .mode = S_IFREG | 0444,
      .number = shown ? shown->number : kNamespaceTypes[kind].first_number};
  return make_ref<NamespaceInode>(attributes, kind, shown ? Ref(*shown) : nullptr);
}

}  // namespace

Result<> start_namespace_inodes() {
  Ref<Superblock> superblock = TRY(make_ref<NamespaceSuperblock>());
  hidden_mount =
      TRY(Mount::create(TRY(make_inode(*superblock, Namespace::kMount, nullptr)))).leak();
  return hidden_mount->set_source("nsfs");
}

// A scalable inode outlives its last reference by a grace period.
Result<Path> NamespaceInode::path_to(Namespace::Kind kind, Namespace* shown) {
  return Path::of(*hidden_mount, *TRY(make_inode(hidden_mount->superblock(), kind, shown)));
}

NamespaceInode* NamespaceInode::of(Inode* inode) {
  bool is_one = inode && inode->superblock().traits.magic == NSFS_MAGIC;
  return is_one ? static_cast<NamespaceInode*>(inode) : nullptr;
}

Result<Ref<File>> NamespaceInode::open(int flags) {
  if (access_for(flags) & kMayWrite) return Error(EPERM);
  return make_ref<NamespaceFile>(flags);
}

void NamespaceInode::print_name(TextSink& text) const {
  text.print("%s:[%lu]", kNamespaceTypes[kind].name, number());
}
