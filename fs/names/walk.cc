#include "fs/names/walk.hh"

#include "fs/vfs/symbolic_link.hh"

namespace {

const char* skip_slashes(const char* at, const char* end) {
  while (at < end && *at == '/') at++;
  return at;
}

// Where ".." leads, before it crosses any mount there. ENOENT from a directory that has been moved
// out of the part of its file system that a bind mount shows.
[[gnu::noinline]] Result<DirectoryPath> climb(DirectoryPath from, const FsContext& context) {
  Path at = from, root = context.root();
  while (at != root && at.is_mount_root()) {
    Attachment* place = at.mount->attachment();
    if (!place) return from;
    at = place->point.get();
  }
  if (at == root) return from;
  Directory* parent = at.dentry->parent();
  Dentry& top = at.mount->root();
  if (!parent || (top.parent() && !parent->is_within(top.inode()))) return Error(ENOENT);
  return DirectoryPath{at.mount, parent};
}

}  // namespace

Result<> PathWalk::admit_link(const Mount& mount) {
  if (++links_followed_ > kMaxLinks || mount.flags() & MS_NOSYMFOLLOW) return Error(ELOOP);
  return {};
}

[[gnu::always_inline]] inline Result<Path> PathWalk::step(DirectoryPath from,
                                                          const Name& name) const {
  bool is_short = name.text().size() <= 2;
  if (is_short && (name.text().empty() || name.is_dot())) return Path(from);
  Path path = is_short && name.is_dot_dot()
                  ? Path(TRY(climb(from, context_)))
                  : Path::of(*from.mount, *TRY(look_up(*from.directory, name)));
  TRY(path.cross_mounts(
      [this](Mount& mount) { return uses_mounts_ ? mount.enter() : Result<>(); }));
  return path;
}

Result<Leaf> PathWalk::walk(DirectoryPath place, std::string_view path) {
  if (path.empty()) return Error(ENOENT);

  // What remains of each path that a link in its middle has interrupted.
  struct Rest {
    const char *at, *end;
  } interrupted[kMaxLinks];
  unsigned depth = 0;

  const char* at = path.begin();
  const char* end = path.end();
  for (;;) {
    if (*at == '/') {
      place = context_.root();
      at = skip_slashes(at, end);
    }
    Name name = Name::first_in(at, end);
    const char* slash = name.text().end();
    if (slash > at) TRY(place.directory->permit(credentials_, kMayExecute));
    at = skip_slashes(slash, end);
    if (at == end) {
      if (depth == 0) return Leaf{place, name, slash < end};
      depth--;
      at = interrupted[depth].at, end = interrupted[depth].end;
    }

    Path found = TRY(step(place, name));
    if (!found.inode->is_directory()) [[unlikely]] {
      if (!found.inode->is_link()) return Error(ENOTDIR);
      TRY(admit_link(*found.mount));
      auto& link = static_cast<Link&>(*found.inode);
      if (std::string_view target = link.target(); !target.empty()) {
        interrupted[depth++] = {at, end};
        at = target.begin(), end = target.end();
        continue;
      }
      found = TRY(DirectoryPath::of(TRY(link.destination())));
    }
    place = {found.mount, static_cast<Directory*>(found.inode.get())};
  }
}

[[gnu::noinline, gnu::flatten]] auto PathWalk::walk_link(PathWalk walk, DirectoryPath start,
                                                         std::string_view path) -> LinkWalk {
  return {walk.walk(start, path), walk.links_followed_};
}

Result<Leaf> PathWalk::find_leaf(std::string_view path) {
  return walk(start_.directory ? start_ : context_.working_directory(), path);
}

Result<Path> PathWalk::resolve(Leaf& leaf, Follow follow) {
  for (;;) {
    Path found = TRY(step(leaf, leaf.name));
    bool wants_directory = leaf.trailing_slash;
    if (found.inode->is_link() && (follow == Follow::kYes || wants_directory)) {
      TRY(admit_link(*found.mount));
      auto& link = static_cast<Link&>(*found.inode);
      DirectoryPath start = leaf;
      leaf.directory = nullptr;
      if (std::string_view target = link.target(); !target.empty()) {
        LinkWalk onward = walk_link(*this, start, target);
        links_followed_ = onward.links_followed;
        leaf = TRY(onward.leaf);
        leaf.trailing_slash |= wants_directory;
        continue;
      }
      found = TRY(link.destination());
    }
    if (wants_directory && !found.inode->is_directory()) return Error(ENOTDIR);
    return found;
  }
}

Result<Path> PathWalk::find(std::string_view path, Follow follow) {
  Leaf leaf = TRY(find_leaf(path));
  return resolve(leaf, follow);
}

Result<DirectoryPath> PathWalk::find_directory(std::string_view path) {
  return searchable(DirectoryPath::of(TRY(find(path))), credentials_);
}
