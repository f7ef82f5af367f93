#include "fs/vfs/inode_extras.hh"

#include "fs/vfs/inode.hh"

namespace {

using ExtrasList = List<InodeExtras, &InodeExtras::link>;
struct alignas(kCacheLine) Made {
  Guarded<ExtrasList> list;
};
PER_CORE PerCore<Made> made;

}  // namespace

InodeExtras::InodeExtras(Inode& inode) : xattrs(inode), inode_(inode), home_core_(this_core()) {
  made->list.lock()->push_front(this);
}

InodeExtras::~InodeExtras() { made.on(home_core_).list.lock()->remove(this); }

Ref<Inode> InodeExtras::next_inode(unsigned core, const Inode* previous) {
  auto list = made.on(core).list.lock();
  InodeExtras* extras = previous ? ExtrasList::after(previous->extras()) : list->front();
  for (; extras; extras = ExtrasList::after(extras)) {
    // They may have lost a race to be the inode's.
    if (extras->inode_.extras() != extras) continue;
    if (auto inode = Ref<Inode>::upgrade(&extras->inode_)) return inode;
  }
  return nullptr;
}
