#include "fs/vfs/special_node.hh"

#include "fs/devfs/devices.hh"
#include "fs/names/naming.hh"
#include "kernel/task/task.hh"

Result<Ref<File>> SpecialNode::open(int flags) {
  if (type() == S_IFIFO) return open_fifo(*this, flags);
  if (type() == S_IFCHR) return open_device(device_, flags);
  return Error(ENXIO);
}

static Result<MemfsDirectory*> prepare_socket_name(std::string_view path, Leaf& leaf) {
  Task& task = current_task();
  TRY(PathWalk(task.fs(), task.credentials()).find_leaf(path, leaf));
  return prepare_new_name(task.credentials(), leaf, false);
}

Result<> check_socket_path(std::string_view path) {
  Leaf leaf;
  return Error(prepare_socket_name(path, leaf).error());
}

Result<Ref<SpecialNode>> create_socket_node(std::string_view path, Refcounted& endpoint) {
  Task& task = current_task();
  Leaf leaf;
  MemfsDirectory& directory = *TRY(prepare_socket_name(path, leaf));
  InodeAttributes attributes =
      attributes_in(directory, task.credentials(), S_IFSOCK | (0777 & ~task.fs().umask()));
  Ref<SpecialNode> node = TRY(make_ref<SpecialNode>(attributes, 0));
  node->endpoint.store(&endpoint, relaxed);
  TRY(directory.add(leaf.name, Ref<Inode>(*node)));
  return node;
}

Result<Borrowed<SpecialNode>> find_socket_node(std::string_view path) {
  Task& task = current_task();
  Inode* inode = TRY(PathWalk(task.fs(), task.credentials()).find(path)).inode;
  TRY(inode->permit(task.credentials(), kMayWrite));
  if (inode->type() != S_IFSOCK || inode->is_stand_in()) return Error(ECONNREFUSED);
  return Borrowed<SpecialNode>(static_cast<SpecialNode*>(inode));
}
