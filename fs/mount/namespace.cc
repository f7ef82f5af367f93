#include "fs/mount/namespace.hh"

class MountNamespace::Table final : public MountTable, public Work, public SlabAllocated<Table> {
 public:
  using MountTable::MountTable;

 private:
  void run() override {
    if (Holding locked(mount_mutex); true) clear();
    delete this;
  }
};

namespace {

constinit MountTable first_table(nullptr);

// The owner of the mounts that wait to be taken apart: an address that no namespace will have.
const Namespace* nobody() {
  alignas(Namespace) static constinit const std::array<u8, 1> place{};
  return reinterpret_cast<const Namespace*>(place.data());
}

}  // namespace

Result<Ref<MountNamespace>> MountNamespace::create(bool is_loose) {
  auto made = Ref<MountNamespace>::adopt(TRY(or_no_memory(new MountNamespace(is_loose))));
  made->table_ = TRY(or_no_memory(new Table(made.get())));
  return made;
}

Result<Ref<MountNamespace>> MountNamespace::create_loose() { return create(true); }

Result<Ref<Namespace>> MountNamespace::copy(Namespace* original, FsContext& context) {
  Ref<MountNamespace> made = TRY(create(false));
  Holding locked(mount_mutex);
  std::array followers = {context.root().mount.get(), context.working_directory().mount.get()};
  CopiedTree tree;
  TRY(tree.copy(Path::root_of(*table_of(original).top()), CopiedTree::Extent::kAllMounts,
                followers));
  made->table_->set_top(tree.keep());
  context.set_root({followers[0], context.root().directory});
  context.set_working_directory({followers[1], context.working_directory().directory});
  return made;
}

MountTable& MountNamespace::table_of(const Namespace* owner) {
  return owner ? *static_cast<const MountNamespace*>(owner)->table_ : first_table;
}

Ref<MountNamespace> MountNamespace::holding_loose(const Mount& mount) {
  const Namespace* owner = mount.owner.load(relaxed);
  if (!mount.is_in_table || !owner || owner == nobody()) return nullptr;
  auto* found = static_cast<MountNamespace*>(const_cast<Namespace*>(owner));
  return Ref<MountNamespace>::upgrade(found->is_loose_ ? found : nullptr);
}

// Whoever changes a table has a reference to its namespace, so this needs no mutex.
void MountNamespace::expire() {
  if (!table_) return;
  for (Mount& mount : table_->mounts()) mount.owner.store(nobody(), relaxed);
  table_->queue();
}
