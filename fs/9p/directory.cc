#include "fs/9p/directory.hh"

#include "fs/9p/file.hh"
#include "fs/9p/superblock.hh"
#include "fs/cache/flusher.hh"
#include "fs/name_table/paced_walk.hh"
#include "fs/vfs/notices.hh"
#include "kernel/sched/pacer.hh"

namespace p9 {

namespace {

// Those that have had a name or a listing.
constinit Roster<HostDirectory> filled_directories;
const Hook evict_names(eviction_hooks, [] { HostDirectory::forget_names_of(nullptr); });

}  // namespace

HostDirectory::~HostDirectory() {
  filled_directories.remove(among_filled_);
  replace_listing(nullptr);
}

Inode::Contents HostDirectory::describe_contents(bool wants_size) const {
  if (wants_size) static_cast<void>(require_attributes(false));
  return {reported_size_};
}

Result<Borrowed<Dentry>> HostDirectory::lookup_uncached(Name name) {
  if (name.text().size() > Name::kMaxLength || is_removed()) return Error(ENOENT);
  Dentry* found = names_.find(name);
  if (found && found->inode().is_directory()) {
    Nanoseconds asked = node_of(found->inode()).confirmed_at();
    if (is_recent(asked) || Inquiry::covers(asked)) return Borrowed<Dentry>(found);
  }
  Inquiry::Question question = {this, name.hash()};
  std::optional<bool> exists = Inquiry::answer_to(question);
  if (exists && found) return Borrowed<Dentry>(found);
  if (exists == false) return Error(ENOENT);
  return Inquiry::ask(question, [self = Ref<HostDirectory>(*this), kept = KeptName(name)] {
    return self->ask_about(kept.get());
  });
}

Result<Ref<Fid>> HostDirectory::own_fid() const {
  Ref<Fid> fid = any_fid();
  if (!fid) return Error(ENOENT);
  return fid;
}

// One request is enough for a file that has not changed, since losing a name is a change.
bool HostDirectory::still_leads_to_same_file(const Name& name) {
  Dentry* known = names_.find(name);
  if (!known) return false;
  HeldDentry held(known);
  Node& node = node_of(known->inode());
  Ref<Fid> fid;
  {
    Holding locked(share_of(*this).tree_lock);
    if ((fid = node.route_by(*known))) static_cast<void>(node.set_route(*known, fid));
  }
  return fid && *node.confirm_unchanged(*fid);
}

// Brings the table up to date, and returns whether the name exists.
Result<bool> HostDirectory::ask_about(const Name& name) {
  Share& share = share_of(*this);
  Holding alone(share.mutex_for(*this, name));
  if (still_leads_to_same_file(name)) return true;
  // The host may replace the file between two requests.
  for (unsigned tries_left = 8;;) {
    Result<Ref<Fid>> fid = TRY(own_fid())->walk(name.text());
    Result<Ref<Inode>> child = fid ? share.inode_for(**fid, *this) : Error(fid.error());
    if (child.error() == ESTALE && --tries_left > 0) continue;
    if (!child && child.error() != ENOENT) return Error(child.error());

    Holding locked(share.tree_lock);
    if (child) TRY(bind(name, **child, fid.take()));
    if (Dentry* gone = child ? nullptr : names_.find(name)) unbind(name, *gone);
    return static_cast<bool>(child);
  }
}

bool HostDirectory::is_place_of(const Dentry& child, const Name& name) const {
  std::array<char, Name::kMaxLength> text;
  auto [parent, length] = child.copy_name(text);
  return parent == this && name.text() == std::string_view(text.end() - length, length);
}

// Makes the name stand for the inode, which the fid has reached by it.
Result<> HostDirectory::bind(const Name& name, Inode& child, Ref<Fid> fid) {
  Dentry* entry = names_.find(name);
  if (entry && &entry->inode() != &child) unbind(name, *std::exchange(entry, nullptr));
  if (entry) return node_of(child).set_route(*entry, std::move(fid));

  if (child.is_directory() || !child.dentry.parent() || is_place_of(child.dentry, name)) {
    TRY(reuse_first_dentry(name, child));
    TRY(node_of(child).set_route(child.dentry, std::move(fid)));
    return enter(name, child.dentry);
  }
  Ref<HardLink> link = TRY(make_ref<HardLink>(child));
  TRY(link->set_name(*this, name));
  TRY(enter(name, *link));
  return node_of(child).set_route(*link, std::move(fid));
}

// A directory has only one name, so if it had another, the host has moved it.
Result<> HostDirectory::reuse_first_dentry(const Name& name, Inode& child) {
  Dentry& first = child.dentry;
  if (is_within(child)) return Error(ESTALE);
  if (!first.parent()) return first.set_name(*this, name);
  Dentry::NewName prepared;
  TRY(prepared.prepare(name));
  std::array<char, Name::kMaxLength> text;
  auto [parent, length] = first.copy_name(text);
  static_cast<HostDirectory*>(parent)->evict(Name({text.end() - length, length}), first);
  Holding locked(first);
  first.move(*this, name, prepared);
  first.mark_linked();
  return {};
}

Result<> HostDirectory::enter(const Name& name, Dentry& child) {
  if (share_of(*this).is_dismantled) return Error(ENOENT);
  TRY(names_.insert(name, child));
  child.inode().holder_of(child).ref();
  notices::note_child(*this, child.inode());
  filled_directories.add(among_filled_);
  return {};
}

// It does nothing if the name stands for something else. Nothing leads back to a later link.
void HostDirectory::evict(const Name& name, Dentry& child) {
  if (names_.find(name) != &child || !names_.remove(name, child)) return;
  Inode& inode = child.inode();
  if (&child != &inode.dentry) node_of(inode).drop_route(child);
  inode.holder_of(child).unref();
}

// The name is no more.
void HostDirectory::unbind(const Name& name, Dentry& child) {
  evict(name, child);
  node_of(child.inode()).drop_route(child);
  Holding locked(child);
  child.mark_unlinked();
}

// An open file may need a later link's route, and a mount needs its very dentry.
void HostDirectory::forget_names(bool every_one) {
  replace_listing(nullptr);
  walk_with_safe_points(names_, [&](const Name& name, Dentry& child) {
    Inode& inode = child.inode();
    bool is_needed = child.is_mount_point() || (&child != &inode.dentry && inode.as_regular() &&
                                                static_cast<HostFile&>(inode).is_open());
    Holding locked(share_of(*this).tree_lock);
    if (every_one || !is_needed) evict(name, child);
  });
}

void HostDirectory::forget_names_of(const Superblock* share) {
  filled_directories.for_each([share](HostDirectory& directory) {
    if (!share || &directory.superblock() == share) directory.forget_names(share);
  });
}

// A reader that starts at the beginning gets a new listing.
Result<> HostDirectory::list(Listing& listing) {
  Inquiry::Question question = {this, Inquiry::kListing};
  bool goes_on = listing.position() > Listing::kFirstPosition || Inquiry::answer_to(question);
  if (auto kept = listing_.lock(); *kept && goes_on) return (*kept)->show(listing), Result<>();
  return Inquiry::ask(question, [self = Ref<HostDirectory>(*this)]() -> Result<bool> {
    TRY(self->load_listing());
    return true;
  });
}

// They take turns, so that an older listing never replaces a newer.
Result<> HostDirectory::load_listing() {
  Holding alone(mutex_);
  HostListing* listing = TRY(or_no_memory(new HostListing));
  AtExit discard([listing] { listing->discard(); });
  TRY(listing->load(*TRY(own_fid())));
  discard.dismiss();
  replace_listing(listing);
  Holding locked(share_of(*this).tree_lock);
  filled_directories.add(among_filled_);
  return {};
}

void HostDirectory::replace_listing(HostListing* listing) {
  if (HostListing* old = std::exchange(*listing_.lock(), listing)) old->discard();
}

Result<> HostDirectory::sync(Sync what) {
  if (is_removed()) return {};
  return TRY(TRY(own_fid())->open(O_RDONLY | O_DIRECTORY))->sync(what == Sync::kData);
}

}  // namespace p9
