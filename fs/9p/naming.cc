// Making, removing and moving the names of a share. Once the server has made a change it counts as
// done, and whatever the table then fails to note, the next lookup finds.
#include "fs/9p/directory.hh"
#include "fs/9p/file.hh"
#include "fs/9p/other_nodes.hh"
#include "fs/9p/superblock.hh"

namespace p9 {

Result<u64> HostDirectory::create_on_server(Fid& fid, std::string_view name, Inode& child) {
  u32 permissions = child.mode() & 07777;
  if (child.is_directory()) return fid.make_directory(name, permissions, child.group());
  if (child.is_link())
    return fid.make_link(name, static_cast<HostLink&>(child).target_bytes(), child.group());
  Ref<Fid> open = TRY(fid.create(name, O_RDWR | O_CREAT | O_EXCL, permissions, child.group()));
  static_cast<HostFile&>(child).take_first_handle(open);
  return open->inode_number();
}

// The caller may go on to open a file that exists after all, but its borrows have ended by then.
Result<> HostDirectory::add_entry(const Name& borrowed_name, Inode& child) {
  if (child.is_special()) return Error(EPERM);  // QEMU makes no devices, FIFOs or sockets
  Share& share = share_of(*this);
  KeptName kept(borrowed_name);
  Name name = kept.get();
  TRY(child.dentry.set_name(*this, name));  // which keeps this directory
  Holding alone(share.mutex_for(*this, name));
  Ref<Fid> own = TRY(own_fid());
  Result<u64> number = create_on_server(*own, name.text(), child);
  if (number.error() == EEXIST && child.as_regular()) return Inquiry::start_again();
  child.set_number(TRY(number));
  doubt();

  // The server acts for root, and may well be unable to give a file away.
  Result<Ref<Fid>> fid = own->walk(name.text());
  if (fid && child.user() != 0) {
    static_cast<void>(
        (*fid)->set_attributes({.valid = NewAttributes::kUser, .user = child.user()}));
    if (child.mode() & (S_ISUID | S_ISGID))
      static_cast<void>(
          (*fid)->set_attributes({.valid = NewAttributes::kMode, .mode = child.mode() & 07777}));
  }
  Holding locked(share.tree_lock);
  share.enter(node_of(child));
  if (fid) static_cast<void>(bind(name, child, fid.take()));
  child.unref();
  return {};
}

Result<> HostDirectory::link_entry(const Name& name, const LinkSource& source) {
  Ref<HostDirectory> self(*this);
  HeldDentry held(&source.dentry);
  Inode& file = source.dentry.inode();
  Share& share = share_of(*this);
  Holding alone(share.mutex_for(*this, name));
  Ref<Fid> own = TRY(own_fid());
  Holding keeps_its_names(node_of(file).mutex);
  Result<Ref<Fid>> old = node_of(file).sure_fid();
  if (!old) return Error(old.error() == ESTALE ? ENOENT : old.error());
  TRY(own->link(name.text(), **old));
  doubt(), node_of(file).doubt();
  file.add_links(1);

  Result<Ref<Fid>> fid = own->walk(name.text());
  Holding locked(share.tree_lock);
  if (fid && (*fid)->inode_number() == file.number())
    static_cast<void>(bind(name, file, fid.take()));
  return {};
}

// The server has removed the name. A directory's table may still have some that the host removed.
void HostDirectory::note_removed(const Name& name, Dentry& child) {
  auto* directory = static_cast<HostDirectory*>(as_directory(&child.inode()));
  if (directory) directory->forget_names(true);
  Holding locked(share_of(*this).tree_lock);
  unbind(name, child);
  node_of(child.inode()).note_unlinked();
  if (directory) directory->names_.close_if_empty();
}

Result<> HostDirectory::remove_entry(const Name& name, Dentry& child) {
  if (child.is_pinned()) return Error(EBUSY);
  Ref<HostDirectory> self(*this);
  HeldDentry held(&child);
  Holding alone(share_of(*this).mutex_for(*this, name));
  if (names_.find(name) != &child) return Inquiry::start_again();
  Holding unused(node_of(child.inode()).mutex);
  TRY(TRY(own_fid())->unlink(name.text(), child.inode().is_directory()));
  doubt();
  note_removed(name, child);
  return {};
}

Result<> HostDirectory::rename_entry(const Binding& from, const Binding& to, bool exchange) {
  if (exchange) return Error(EINVAL);  // the protocol has no such request
  if (from.dentry->is_pinned() || (to.dentry && to.dentry->is_pinned())) return Error(EBUSY);
  Ref<HostDirectory> self(*this), destination(static_cast<HostDirectory&>(to.directory));
  HeldDentry moved(from.dentry), displaced(to.dentry);
  Dentry::NewName prepared;
  TRY(prepared.prepare(to.name));

  Share& share = share_of(*this);
  Mutex *one = &share.mutex_for(*this, from.name), *other = &share.mutex_for(*destination, to.name);
  Holding first(*std::min(one, other));
  std::optional<Holding<Mutex>> second;
  if (one != other) second.emplace(*std::max(one, other));
  if (names_.find(from.name) != from.dentry || destination->names_.find(to.name) != to.dentry)
    return Inquiry::start_again();

  std::optional<Holding<Mutex>> in_turn, unused;
  if (from.dentry->inode().is_directory()) in_turn.emplace(share.moving_directory);
  if (to.dentry) unused.emplace(node_of(to.dentry->inode()).mutex);
  TRY(TRY(own_fid())->rename(from.name.text(), *TRY(destination->own_fid()), to.name.text()));
  doubt(), destination->doubt(), node_of(from.dentry->inode()).doubt();
  if (to.dentry) destination->note_removed(to.name, *to.dentry);
  destination->take_in(from, *from.dentry, to.name, prepared);
  return {};
}

// The server has moved the route with the file. The tree here may be too far behind the host's to
// allow the same move.
void HostDirectory::take_in(const Binding& from, Dentry& child, const Name& name,
                            Dentry::NewName& prepared) {
  Holding locked(share_of(*this).tree_lock);
  auto& old_home = static_cast<HostDirectory&>(from.directory);
  if (is_within(child.inode()) || !old_home.is_place_of(child, from.name))
    return old_home.evict(from.name, child);
  Node& node = node_of(child.inode());
  Ref<Fid> fid = node.route_by(child);
  old_home.evict(from.name, child);
  {
    Holding moving(child);
    child.move(*this, name, prepared);
  }
  if (enter(name, child) && fid) static_cast<void>(node.set_route(child, std::move(fid)));
}

}  // namespace p9
