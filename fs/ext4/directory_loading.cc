// How a directory's names and their inodes come into memory, and leave it.
#include "fs/ext4/directory.hh"
#include "fs/ext4/eviction.hh"
#include "fs/ext4/file_system.hh"
#include "fs/ext4/unloaded_name.hh"
#include "fs/name_table/paced_walk.hh"
#include "fs/vfs/notices.hh"
#include "kernel/sched/errand.hh"
#include "kernel/sched/pacer.hh"

namespace ext4 {

// A load that fails leaves the names that it has added, and the next goes on from there.
class StoredDirectory::Loader final : public Entries::Visitor {
 public:
  explicit Loader(StoredDirectory& directory) : directory_(directory) {}

  Result<> visit(std::string_view text, u32 number, u32 format, u32 place) override {
    constexpr unsigned kFewNames = 256;  // which may come from the programs' share of memory
    if (text.empty() || text.contains('/') || text.contains('\0'))
      return volume().layout.damaged("directory", directory_.node.number);
    if (!format) format = format_of(number);
    subdirectories += S_ISDIR(format);
    Name name(text);
    if (directory_.names_.contains(name)) return {};
    if (++added_ > kFewNames && !may_allocate(Use::kFile)) return Error(ENOMEM);
    return directory_.names_.insert(name, UnloadedName(number, format, place).as_target());
  }

  u32 subdirectories = 0;

 private:
  Volume& volume() const { return directory_.node.volume; }
  u32 format_of(u32 number) const {
    if (!volume().layout.may_be_named(number)) return 0;
    Result<const InodeRecord*> record = volume().read_inode(number);
    return record ? (*record)->mode & S_IFMT : 0;
  }

  StoredDirectory& directory_;
  unsigned added_ = 0;
};

Error StoredDirectory::start_loading() {
  return after_errand([self = Ref<StoredDirectory>(*this)] { return self->load(); });
}

// The disk may have been unmounted while an errand waited. Its call will find that out.
Result<> StoredDirectory::load() {
  Holding locked(node.volume.mutex);
  if (is_loaded_ || node.file_system.log.is_closed) return {};
  Loader loader(*this);
  TRY(node.entries.load(loader));
  add_links(i64{loader.subdirectories} - node.subdirectories);
  node.subdirectories = loader.subdirectories;
  is_loaded_.store(true, release);
  return {};
}

Result<Borrowed<Dentry>> StoredDirectory::lookup_uncached(Name name) {
  TRY(require());
  Dentry* found = names_.find(name);
  if (!found) return Error(ENOENT);
  if (UnloadedName::in(found)) [[unlikely]]
    return start_loading(name);
  return Borrowed<Dentry>(found);
}

[[gnu::noinline]] Error StoredDirectory::start_loading(const Name& name) {
  return after_errand([self = Ref<StoredDirectory>(*this), kept = KeptName(name)] {
    return self->load(kept.get());
  });
}

Result<> StoredDirectory::list(Listing& listing) {
  TRY(require());
  names_.for_each(listing.position(), [&](u64 hash, std::string_view name, Dentry& child) {
    if (auto entry = UnloadedName::in(&child))
      return listing.add(hash, name, entry->format(), entry->number());
    return listing.add(hash, name, child.inode().type(), child.inode().number());
  });
  return {};
}

bool StoredDirectory::is_place_of(const Dentry& child, const Name& name) const {
  std::array<char, Name::kMaxLength> text;
  auto [parent, length] = child.copy_name(text);
  return parent == this && !child.is_unlinked() &&
         name.text() == std::string_view(text.end() - length, length);
}

// The name is not loaded. Its inode is marked before anyone can use it, and again for a watch that
// has passed the name over meanwhile.
void StoredDirectory::enter(const Name& name, Dentry& child) {
  notices::note_child(*this, child.inode());
  names_.retarget(name, *names_.find(name), child);
  notices::note_child(*this, child.inode());
}

// An inode that has stayed in memory gets its first dentry back, which open files may still have.
Result<> StoredDirectory::load(const Name& name) {
  Residents& residents = node.file_system.residents;
  Holding locked(node.volume.mutex);
  AtExit trim([this] { node.volume.buffers.trim(Buffers::kMostClean); });
  std::optional<UnloadedName> entry = UnloadedName::in(names_.find(name));
  if (!entry || node.file_system.log.is_closed) return {};
  if (!node.volume.layout.may_be_named(entry->number()))
    return node.volume.layout.damaged("the name of inode", entry->number());

  Ref<Inode> inode = TRY(residents.load(entry->number()));
  Node& child = node_of(*inode);
  bool is_first = !child.is_resident || is_place_of(inode->dentry, name);
  if (inode->is_directory() != S_ISDIR(entry->format()) || (inode->is_directory() && !is_first))
    return node.volume.layout.damaged("the name of inode", entry->number());
  Ref<HardLink> link = is_first ? nullptr : TRY(make_ref<HardLink>(*inode));
  Dentry& dentry = link ? *link : inode->dentry;
  if (link || !child.is_resident) TRY(dentry.set_name(*this, name));

  if (std::ranges::count(child.places, entry->place()) == 0)
    child.places = {entry->place(), child.places[0]};
  residents.note_loaded_name(child);
  enter(name, dentry);
  link ? static_cast<void>(link.leak()) : static_cast<void>(inode.leak());
  return {};
}

// Calls visit(const Name&, Dentry&), with safe points in between.
void StoredDirectory::for_each_name(auto visit) { walk_with_safe_points(names_, visit); }

// Whoever removes or moves a name counts on its staying while the dentry is locked.
void StoredDirectory::unload_names(Eviction& eviction) {
  for_each_name([&](const Name& name, Dentry& child) {
    if (UnloadedName::in(&child) || !eviction.wants(child)) return;
    const Node& own = node_of(child.inode());
    UnloadedName entry(own.number, child.inode().type(), own.places[0]);
    if (Holding locked(child);
        child.is_mount_point() || !names_.retarget(name, child, entry.as_target())) {
      return;
    }
    eviction.take(child);
  });
}

void StoredDirectory::put_back(Dentry& child) {
  std::array<char, Name::kMaxLength> text;
  auto [parent, length] = child.copy_name(text);
  static_cast<StoredDirectory*>(parent)->enter(Name({text.end() - length, length}), child);
}

void StoredDirectory::forget_unloaded_names() {
  for_each_name([&](const Name& name, Dentry& child) {
    if (UnloadedName::in(&child)) static_cast<void>(names_.remove(name, child));
  });
}

}  // namespace ext4
