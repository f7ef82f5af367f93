#include "fs/9p/superblock.hh"

#include <linux/magic.h>

#include "fs/9p/directory.hh"
#include "fs/9p/file.hh"
#include "fs/9p/other_nodes.hh"
#include "fs/cache/flusher.hh"
#include "fs/mount/types.hh"

namespace p9 {

namespace {
const FileSystemType type("9p", Share::mount);
}  // namespace

Share::Share(Channel& channel)
    : Superblock({.type = "9p", .magic = V9FS_MAGIC, .observes_changes = true, .is_remote = true}),
      channel(channel) {}

Result<Ref<Mount>> Share::mount(std::string_view tag) {
  Channel* channel = Channel::named(tag);
  if (!channel) return Error(ENOENT);
  TRY(start_flusher());
  Ref<Share> share = TRY(make_ref<Share>(*channel));
  Ref<Fid> fid = TRY(Fid::attach(*channel));
  Ref<Inode> root = TRY(share->load_inode(*fid));
  if (!root->is_directory()) return Error(ENOTDIR);
  {
    Holding locked(share->tree_lock);
    TRY(node_of(*root).set_route(root->dentry, std::move(fid)));
  }
  return Mount::create(std::move(root));
}

Result<Ref<Inode>> Share::create_inode(const InodeAttributes& attributes, u32 device,
                                       std::string_view target) {
  switch (attributes.mode & S_IFMT) {
    case S_IFREG: return make_ref<HostFile>(attributes, writes_back_.load(relaxed));
    case S_IFDIR: return make_ref<HostDirectory>(attributes);
    case S_IFLNK: return HostLink::create(attributes, target);
    case S_IFCHR:
    case S_IFBLK: return make_ref<HostSpecial>(attributes, device);
    case S_IFIFO:
    case S_IFSOCK: return make_ref<HostSpecial>(attributes, 0);
  }
  return Error(EIO);
}

Result<Ref<Inode>> Share::load_inode(Fid& fid) {
  Nanoseconds asked = monotonic_now();
  Attributes found = TRY(fid.get_attributes());
  if (found.qid.number != fid.inode_number()) return Error(ESTALE);
  HeapArray<char> target = S_ISLNK(found.mode) ? TRY(fid.read_link()) : HeapArray<char>();
  Ref<Inode> inode = TRY(create_inode({this, found.mode & S_IFMT}, static_cast<u32>(found.device),
                                      {target.data(), target.size()}));
  inode->set_number(found.qid.number);
  TRY(node_of(*inode).begin(found, asked));
  return inode;
}

// A known node will not do if its number has gone to another kind of file, or if it would come to
// lie within itself, as it can when the host has moved folders or mounted one twice.
Result<Ref<Inode>> Share::inode_for(Fid& fid, const Inode& parent) {
  for (Ref<Inode> made;; made = TRY(load_inode(fid))) {
    Ref<Inode> known;
    {
      Holding locked(tree_lock);
      Node* node = find(fid.inode_number());
      if (node && !static_cast<const Directory&>(parent).is_within(node->inode))
        known = Ref<Inode>::upgrade(&node->inode);
      if (!known && made) return enter(node_of(*made)), made;
    }
    if (!known) continue;
    Result<> confirmed = node_of(*known).confirm(fid);
    if (confirmed) return known;
    if (confirmed.error() != ESTALE) return Error(confirmed.error());
    Holding locked(tree_lock);
    release_number(node_of(*known));
  }
}

Node* Share::find(u64 number) const {
  Node* last = nodes_.last_that([number](Node& node) { return node.inode.number() <= number; });
  return last && last->inode.number() == number ? last : nullptr;
}

void Share::enter(Node& node) {
  if (Node* old = find(node.inode.number())) release_number(*old);
  nodes_.insert(&node);
  node.entered_in = Ref<Superblock>(*this);
  node.has_its_number = true;
}

void Share::release_number(Node& node) {
  if (std::exchange(node.has_its_number, false)) nodes_.remove(&node);
}

// The first two are what Linux has to be told, and are always so here.
Result<> Share::configure(MountOptions options) {
  bool writes_back = writes_back_;
  TRY(options.for_each([&](MountOption option) -> Result<> {
    auto is = [&](std::string_view name, std::string_view value) {
      return option.name == name && option.value == value;
    };
    if (is("trans", "virtio") || is("version", "9p2000.L")) return {};
    if (!is("cache", "writeback") && !is("cache", "writethrough")) return Error(EINVAL);
    writes_back = is("cache", "writeback");
    return {};
  }));
  writes_back_ = writes_back;
  return {};
}

void Share::print_options(TextSink& text) const {
  text.print(",trans=virtio,version=9p2000.L,cache=%s",
             writes_back_ ? "writeback" : "writethrough");
}

Superblock::Capacity Share::capacity() {
  Ref<Inode> held(root());
  Ref<Fid> fid = node_of(*held).any_fid();
  Result<Statistics> found = fid ? fid->get_statistics() : Error(ESTALE);
  if (!found) return {};
  auto in_pages = [&](u64 blocks) {
    return static_cast<u64>(static_cast<unsigned __int128>(blocks) * found->block_size >>
                            kPageShift);
  };
  return {in_pages(found->blocks), in_pages(found->available_blocks), found->inodes,
          found->free_inodes};
}

Result<> Share::change_attributes(Inode& inode, const AttributeChange& change) {
  Ref<Inode> held(inode);
  return node_of(inode).change(change);
}

void Share::dismantle() {
  static_cast<void>(sync());  // which logs its failures
  {
    Holding locked(tree_lock);
    is_dismantled = true;
  }
  HostDirectory::forget_names_of(this);
}

}  // namespace p9
