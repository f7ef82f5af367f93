#include "fs/ext4/residents.hh"

#include "fs/ext4/directory.hh"
#include "fs/ext4/file_system.hh"

namespace ext4 {

// Only the first few since an eviction may come from the programs' share of memory.
Result<Ref<Inode>> Residents::load(u32 number) {
  Node* node = all_.last_that([number](const Node& each) { return each.number <= number; });
  if (node && node->number == number) {
    if (node->unloaded_names == 0)
      return file_system_.volume.layout.damaged("the link count of inode", number);
    if (std::exchange(node->is_leaving, false)) static_cast<void>(node->inode()->end_sole_review());
    return Ref<Inode>(*node->inode());
  }
  if (++loads_since_eviction > count_recent() && !may_allocate(Use::kFile)) return Error(ENOMEM);

  node = TRY(or_no_memory(new Node(file_system_, number)));
  node->is_forgotten = true;
  if (Result<> read = node->load(); !read) return node->detach(), Error(read.error());
  u32 links = node->is_directory() ? node->subdirectories + 2 : node->links();
  Ref<Inode> inode = TRY(make_inode(*node, links));
  TRY(node->xattrs.load(*node, *inode));
  return inode;
}

void Residents::note_loaded_name(Node& node) {
  node.last_load = ++loads_;
  if (!node.is_resident) {
    node.is_forgotten = false;
    add(node);
    if ((node.unloaded_names = node.names - 1)) node.inode()->ref();
  } else if (--node.unloaded_names == 0) {
    node.inode()->unref();
  }
}

void Residents::note_unloaded_name(Node& node) {
  add(node);
  if (node.unloaded_names++ == 0) node.inode()->ref();
}

bool Residents::is_recent(const Node& node) const {
  return node.last_load && loads_ - node.last_load < count_recent();
}

void Residents::add(Node& node) {
  if (!std::exchange(node.is_resident, true)) all_.insert(&node);
}

void Residents::remove(Node& node) {
  if (std::exchange(node.is_resident, false)) all_.remove(&node);
}

// A directory that only its anchor keeps has to be emptied here, since its children keep it too.
void Residents::release_all() {
  for_each([](Node& node) {
    if (Ref<StoredDirectory> directory = directory_of(node)) directory->forget_unloaded_names();
  });
  for_each([](Node& node) {
    if (std::exchange(node.unloaded_names, 0) == 0) return;
    if (Ref<StoredDirectory> directory = directory_of(node)) directory->remove_everything();
    node.inode()->unref();
  });
}

}  // namespace ext4
