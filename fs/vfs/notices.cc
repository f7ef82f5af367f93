#include "fs/vfs/notices.hh"

namespace {

PER_CORE PerCore<u32> moves_announced;

u32 allocate_cookie() {
  u32 count = moves_announced.get() % (UINT32_MAX / kMaxCores - 1) + 1;
  moves_announced.set(count);
  return count * kMaxCores + this_core();
}

Audience* audience_of(const Inode* inode) {
  return inode && inode->has_mark(Inode::kWatched) ? find_annex<Audience>(*inode) : nullptr;
}

void tell(const Inode& inode, const Notice& notice) {
  if (Audience* audience = audience_of(&inode); audience && audience->wants(notice.events))
    audience->hear(notice);
}

u32 kind_of(const Inode& inode) { return inode.is_directory() ? IN_ISDIR : 0; }

void tell_parent(const Dentry& name, Notice notice) {
  Audience* audience = audience_of(name.parent());
  if (!audience || !audience->wants(notice.events)) return;
  std::array<char, Name::kMaxLength> text;
  auto [parent, length] = name.copy_name(text);
  notice.name = {text.end() - length, length};
  tell(*parent, notice);
}

// A file is deleted when it has neither names nor users. The caller has `own` references to the
// dentry. If there seem to be others, the next close looks again, and the inode's end settles it.
void check_for_deletion(Dentry& name, i64 own) {
  Inode& inode = name.inode();
  Audience* audience = audience_of(&inode);
  if (!audience) return;
  // A directory's removed children keep it for some epochs, so its count says nothing.
  if (inode.is_directory()) return audience->disperse(IN_DELETE_SELF);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // of two that unlink, one sees both
  if (inode.counters.count(InodeCounters::kLinks) > 0) return;
  audience->let_go();
  Refcounted& holder = inode.holder_of(name);
  if (holder.observe_count() == own && (&holder == &inode || inode.observe_count() == 1))
    audience->disperse(IN_DELETE_SELF);
}

void announce_move(const Directory::Binding& from, const Directory::Binding& to,
                   const Inode* displaced) {
  Inode& moved = from.dentry->inode();
  u32 cookie = allocate_cookie();
  notices::note_child(to.directory, moved);
  tell(from.directory, {IN_MOVED_FROM | kind_of(moved), from.name.text(), cookie});
  tell(to.directory, {IN_MOVED_TO | kind_of(moved), to.name.text(), cookie});
  if (displaced) tell(*displaced, {IN_ATTRIB | kind_of(*displaced)});
  tell(moved, {IN_MOVE_SELF});
}

}  // namespace

NameTurn::NameTurn(Directory& one, Directory* other) {
  auto turn_of = [](Directory* directory) {
    Audience* audience = audience_of(directory);
    return audience && !directory->superblock().traits.is_remote ? &audience->turn_ : nullptr;
  };
  locks_ = {turn_of(&one), other == &one ? nullptr : turn_of(other)};
  if (locks_[0] > locks_[1]) std::swap(locks_[0], locks_[1]);
  for (SpinLock* lock : locks_) {
    if (lock) lock->lock();
  }
}

NameTurn::~NameTurn() {
  for (SpinLock* lock : locks_) {
    if (lock) lock->unlock();
  }
}

namespace notices {

bool has_audience(const Dentry& name) {
  return audience_of(&name.inode()) || audience_of(name.parent());
}

[[gnu::noinline]] void announce(Dentry& name, u32 events, bool is_through_open_file) {
  Notice notice = {.events = events | kind_of(name.inode()),
                   .is_of_unlinked = is_through_open_file && name.is_unlinked()};
  tell_parent(name, notice);
  tell(name.inode(), notice);
}

[[gnu::noinline]] void announce_close(Dentry& name, bool was_writable) {
  announce(name, was_writable ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE, true);
  if (name.is_unlinked()) check_for_deletion(name, 1);
}

[[gnu::noinline]] void note_child(Directory& directory, Inode& child) {
  if (Audience* audience = audience_of(&directory);
      audience && audience->wants(Audience::kChildEvents)) {
    child.add_marks(Inode::kInWatchedDirectory);
  }
}

// Whoever enters a name looks at the directory's marks after it has locked the name's bucket. So
// it marks the child itself, or else this waits for the bucket and finds the name.
void mark_children(Directory& directory) {
  directory.for_each_cached_child(
      [](Inode& child) { child.add_marks(Inode::kInWatchedDirectory); });
}

[[gnu::noinline]] void announce_creation(Directory& directory, Inode& child) {
  note_child(directory, child);
  tell_parent(child.dentry, {IN_CREATE | kind_of(child)});
}

[[gnu::noinline]] void announce_link(Directory& directory, const Name& name, Inode& child) {
  note_child(directory, child);
  tell(child, {IN_ATTRIB});
  tell(directory, {IN_CREATE, name.text()});
}

[[gnu::noinline]] void announce_removal(Directory& directory, const Name& name, Dentry& child) {
  Inode& inode = child.inode();
  if (!inode.is_directory()) tell(inode, {IN_ATTRIB});
  check_for_deletion(child, 0);
  tell(directory, {IN_DELETE | kind_of(inode), name.text()});
}

[[gnu::noinline]] void announce_rename(const Directory::Binding& from, const Directory::Binding& to,
                                       bool exchange) {
  bool displaces = to.dentry && !exchange;
  announce_move(from, to, displaces ? &to.dentry->inode() : nullptr);
  if (displaces) check_for_deletion(*to.dentry, 0);
  if (exchange) announce_move(to, from, nullptr);
}

void announce_unmount(Superblock& superblock) {
  if (!superblock.has_had_watches.exchange(false)) return;
  for (unsigned core = 0; core < core_count(); core++) {
    for (Ref<Inode> inode; (inode = InodeExtras::next_inode(core, inode.get())); yield_point()) {
      Audience* audience = &inode->superblock() == &superblock ? audience_of(inode.get()) : nullptr;
      if (audience) audience->disperse(IN_UNMOUNT | kind_of(*inode));
    }
  }
}

}  // namespace notices
