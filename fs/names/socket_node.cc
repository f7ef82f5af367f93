#include "fs/names/socket_node.hh"

#include "fs/names/naming.hh"

namespace {

Result<Leaf> find_free_leaf(PathWalk& walk, std::string_view path) {
  Leaf leaf = TRY(walk.find_leaf(path));
  TRY(check_new_name(walk.credentials(), leaf, false));
  return leaf;
}

}  // namespace

Result<> check_socket_path(PathWalk walk, std::string_view path) {
  return Error(find_free_leaf(walk, path).error());
}

Result<PathRef> create_socket_node(PathWalk walk, std::string_view path, Refcounted& endpoint) {
  Leaf leaf = TRY(find_free_leaf(walk, path));
  u32 mode = S_IFSOCK | (0777 & ~walk.context().umask());  // even under a default list
  InodeAttributes attributes = attributes_in(*leaf.directory, walk.credentials(), mode);
  Ref<Inode> node = TRY(create_inode_for(*leaf.directory, attributes));
  static_cast<SpecialNode&>(*node).endpoint.store(&endpoint, relaxed);
  PathRef made(Path::of(*leaf.mount, *node));
  TRY(leaf.directory->add(leaf.name, std::move(node)));
  return made;
}

Result<Borrowed<SpecialNode>> find_socket_node(PathWalk walk, std::string_view path) {
  Path found = TRY(walk.find(path));
  TRY(found.permit(walk.credentials(), kMayWrite));
  if (found.inode->type() != S_IFSOCK || found.inode->as_proxy()) return Error(ECONNREFUSED);
  return Borrowed<SpecialNode>(static_cast<SpecialNode*>(found.inode.get()));
}
