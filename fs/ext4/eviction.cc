#include "fs/ext4/eviction.hh"

#include "fs/cache/cached_file.hh"
#include "fs/cache/flusher.hh"
#include "fs/ext4/directory.hh"
#include "fs/ext4/file_system.hh"

namespace ext4 {
namespace {

Guarded<List<FileSystem, &FileSystem::among_evictable>, Mutex> evictable;

// The flusher has just written every file back, and may now let go of them.
const Hook evict_inodes(eviction_hooks, [] {
  CachedFile::tend_all();
  for (auto all = evictable.lock(); FileSystem & each : *all) Eviction(each).run();
});

}  // namespace

void Eviction::enrol(FileSystem& file_system) { evictable.lock()->push_back(&file_system); }
void Eviction::withdraw(FileSystem& file_system) { evictable.lock()->remove(&file_system); }

Eviction::Eviction(FileSystem& file_system)
    : file_system_(file_system), residents_(file_system.residents) {}

// After a failed commit, memory has the only copy. Each wait lets the cores flush their counts.
void Eviction::run() {
  constexpr unsigned kMostRounds = 4;
  if (!file_system_.committer.commit()) return;
  for (unsigned round = 0; round < kMostRounds; round++) {
    await_grace_period();
    unload_names();
    await_grace_period();
    if (begin_reviews()) {
      await_grace_period();
      end_reviews(static_cast<bool>(file_system_.committer.commit()));
    }
    if (!std::exchange(has_freed_any_, false)) break;
    await_grace_period();
  }
}

bool Eviction::wants(Dentry& name) const {
  note_eviction_progress();
  Inode& inode = name.inode();
  const Node& node = node_of(inode);
  if (!node.is_on_disk || residents_.is_recent(node)) return false;
  bool counts_anchor = &name == &inode.dentry && node.unloaded_names > 0;
  return inode.holder_of(name).eager_count() == 1 + counts_anchor;
}

// A first name needs no review, since its dentry stays in the inode.
void Eviction::take(Dentry& name) {
  Inode& inode = name.inode();
  if (&name == &inode.dentry) {
    residents_.note_unloaded_name(node_of(inode));
    return inode.unref();
  }
  auto& link = static_cast<HardLink&>(name);
  if (!link.begin_sole_review()) return StoredDirectory::put_back(link);
  links_[link_count_++] = &link;
  if (link_count_ == links_.size()) settle_links();
}

void Eviction::settle_links() {
  if (link_count_ > 0) await_grace_period();
  for (HardLink* link : std::span(links_).first(std::exchange(link_count_, 0))) {
    if (link->end_sole_review()) {
      residents_.note_unloaded_name(node_of(link->inode()));
      link->unref_last();
      has_freed_any_ = true;
    } else {
      StoredDirectory::put_back(*link);
    }
  }
}

void Eviction::unload_names() {
  Holding locked(file_system_.volume.mutex);
  residents_.for_each([this](Node& node) {
    if (Ref<StoredDirectory> directory = directory_of(node)) directory->unload_names(*this);
  });
  settle_links();
  residents_.loads_since_eviction = 0;
  file_system_.volume.buffers.trim(0);
}

// A time of access is not logged, so this is its last chance. Returns whether it began any.
bool Eviction::begin_reviews() {
  bool has_begun = false;
  Holding locked(file_system_.volume.mutex);
  residents_.for_each([&](Node& node) {
    note_eviction_progress();
    if (node.unloaded_names == 0 || !node.inode()->begin_sole_review()) return;
    has_begun = node.is_leaving = true;
    if (node.volume.is_writing() && node.refresh()) node.note_change();
  });
  return has_begun;
}

// Loading a name meanwhile has called its inode's review off.
void Eviction::end_reviews(bool are_stored) {
  Holding locked(file_system_.volume.mutex);
  residents_.for_each([&](Node& node) {
    note_eviction_progress();
    if (!std::exchange(node.is_leaving, false)) return;
    if (node.inode()->end_sole_review() && are_stored && !node.is_changed) drop(node);
  });
}

// The parent is let go at once, so that the next round can have it.
void Eviction::drop(Node& node) {
  Inode& inode = *node.inode();
  residents_.remove(node);
  node.is_forgotten = true;
  if (inode.is_directory()) static_cast<StoredDirectory&>(inode).forget_unloaded_names();
  inode.dentry.take_parent();
  inode.unref_last();
  has_freed_any_ = true;
}

}  // namespace ext4
