#include "fs/vfs/mount.hh"

#include "fs/vfs/id_allocator.hh"
#include "fs/vfs/path.hh"
#include "kernel/cred/caller.hh"

namespace {

constinit IdAllocator mount_ids;

// Walks that stand on it meanwhile still find the rest of the list.
void unlink_from_dentry(Attachment& attachment) {
  std::atomic<Attachment*>* link = &attachment.point.get().dentry->attachments;
  while (link->load(relaxed) != &attachment) link = &link->load(relaxed)->next;
  link->store(attachment.next.load(relaxed), release);  // pairs with Path::cross_mounts()
}

}  // namespace

Mount::Mount(Dentry& root, HeapArray<Writers> writers)
    : Refcounted(Mode::kScalable), root_(root), writers_(std::move(writers)) {
  expect_long_life();
  root.inode().holder_of(root).ref();
  superblock().mounts_.lock()->showing.push_back(this);
}

Result<Ref<Mount>> Mount::allocate(Dentry& root) {
  auto writers = TRY(HeapArray<Writers>::create(core_count()));
  return or_no_memory(Ref<Mount>::adopt(new Mount(root, std::move(writers))));
}

Result<Ref<Mount>> Mount::create(Ref<Inode> root) {
  Superblock& superblock = root->superblock();
  Ref<Mount> mount = TRY(allocate(root->dentry));
  root->become_root();
  superblock.root_ = root.leak();
  TRY(superblock.allocate_device());
  mount->id_ = TRY(mount_ids.allocate());
  return mount;
}

Result<Ref<Mount>> Mount::clone(Dentry& root) const {
  Ref<Mount> copy = TRY(allocate(root));
  copy->id_ = TRY(mount_ids.allocate());
  copy->flags_ = flags() & (kSettableFlags | kSuperblockReadOnly);
  TRY(copy->set_source(source()));
  return copy;
}

void Mount::expire() {
  auto mounts = superblock().mounts_.lock();
  mounts->showing.remove(this);
  if (mounts->showing.empty()) superblock().shutdown_.queue();
}

Mount::~Mount() {
  mount_ids.free(id_);
  root_.inode().holder_of(root_).unref();
}

Result<> Mount::set_source(std::string_view source) {
  source_ = TRY(HeapArray<char>::create(source.size()));
  source.copy(source_.data(), source.size());
  return {};
}

void Mount::change_flags(u32 mask, u32 values) {
  u32 old = flags();
  while (!flags_.compare_exchange_weak(old, (old & ~mask) | (values & mask))) continue;
}

Mount* Mount::parent() const {
  Attachment* place = attachment();
  return place ? place->point.get().mount.get() : nullptr;
}

Result<> Mount::check_not_held(u32 flag) const {
  for (; flags() & flag; relax()) {
    auto hold = Ref<Completion>::upgrade(hold_.load(acquire));  // pairs with hold()
    if (hold) return would_block(std::move(hold));
  }
  return {};
}

// A remount makes the mount read-only before it ends its hold.
[[gnu::noinline]] Result<> Mount::check_writable_slowly() const {
  if (!(flags() & kReadOnly)) TRY(check_not_held(kWritesHeld));
  return flags() & kReadOnly ? Error(EROFS) : Result<>();
}

[[gnu::noinline]] Result<> Mount::enter_slowly() {
  TRY(check_not_held(kEntryHeld));
  change_flags(kExpiring, 0);
  return {};
}

void Mount::hold(u32 flag, Completion& until) {
  hold_.store(&until, release);
  change_flags(flag, flag);
}

void Mount::release_hold() {
  change_flags(kWritesHeld | kEntryHeld, 0);
  hold_.store(nullptr, relaxed);
}

i64 Mount::count_writers() const {
  i64 sum = 0;
  for (const Writers& writers : writers_) sum += writers.count.load(relaxed);
  return sum;
}

Ref<Mount> Mount::next_of_superblock(const Mount* previous) const {
  auto mounts = superblock().mounts_.lock();
  MountLink* next = previous ? mounts->showing.after(previous) : mounts->showing.front();
  for (; next; next = mounts->showing.after(next)) {
    if (auto mount = Ref<Mount>::upgrade(static_cast<Mount*>(next))) return mount;
  }
  return nullptr;
}

Result<> Mount::attach(Mount& parent, Dentry& point) {
  auto* place = TRY(or_no_memory(new Attachment(Path::of(parent, point), *this)));
  Holding locked(point);
  if (point.is_unlinked()) return delete place, Error(ENOENT);
  attach(*place);
  return {};
}

// It goes last on the dentry, so that later namespaces cost the walks of earlier ones nothing.
void Mount::attach(Attachment& place) {
  Path point = place.point.get();
  if (attachment()) leave_parent();
  attachment_.store(&place, release);
  point.mount->children.push_back(this);
  point.mount->superblock().has_had_mount_points_.store(true, relaxed);
  point.mount->superblock().mounts_.lock()->covering.push_back(this);
  std::atomic<Attachment*>* link = &point.dentry->attachments;
  while (link->load(relaxed)) link = &link->load(relaxed)->next;
  link->store(&place, release);  // pairs with Path::cross_mounts()
}

void Mount::detach() {
  leave_parent();
  attachment_.store(nullptr, relaxed);
}

void Mount::leave_parent() {
  Attachment& place = *attachment();
  unlink_from_dentry(place);
  parent()->superblock().mounts_.lock()->covering.remove(this);
  parent()->children.remove(this);
  place.retire();
}

// The acquires pair with Mount::attach().
[[gnu::noinline]] bool Dentry::has_callers_mount() const {
  if (!current_thread().is_user()) return true;
  const Namespace* own = current_caller().credentials().namespaces[Namespace::kMount].get();
  for (Attachment* place = attachments.load(acquire); place; place = place->next.load(acquire)) {
    if (place->mount->owner.load(relaxed) == own) return true;
  }
  return false;
}
