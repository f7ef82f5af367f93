#include "fs/names/walk.hh"

#include "fs/vfs/symbolic_link.hh"

namespace {

constexpr unsigned kMaxLinks = 40;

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

[[gnu::noinline]] Error refuse_long_name(Directory& directory) {
  bool holds_names = !directory.superblock().traits.is_synthetic && !directory.is_removed();
  return Error(holds_names ? ENAMETOOLONG : ENOENT);
}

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

Result<> PathWalk::walk(DirectoryPath place, std::string_view path, Leaf& leaf) {
  leaf.directory = nullptr;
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
    leaf.name = Name::first_in(at, end);
    const char* slash = leaf.name.text().end();
    if (slash > at) TRY(place.directory->permit(credentials_, kMayExecute));
    at = skip_slashes(slash, end);
    if (at == end) {
      if (depth == 0) {
        static_cast<DirectoryPath&>(leaf) = place;
        leaf.trailing_slash = slash < end;
        return {};
      }
      depth--;
      at = interrupted[depth].at, end = interrupted[depth].end;
    }

    Path found = TRY(step(place, leaf.name));
    if (found.inode->is_link()) {
      TRY(admit_link(*found.mount));
      auto& link = static_cast<Link&>(*found.inode);
      if (std::string_view target = link.target(); !target.empty()) {
        interrupted[depth++] = {at, end};
        at = target.begin(), end = target.end();
        continue;
      }
      found = TRY(link.destination());
    }
    place = TRY(DirectoryPath::of(found));
  }
}

[[gnu::noinline, gnu::flatten]] Result<> PathWalk::walk_link(DirectoryPath start,
                                                             std::string_view path, Leaf& leaf) {
  return walk(start, path, leaf);
}

Result<> PathWalk::find_leaf(std::string_view path, Leaf& leaf) {
  return walk(start_.directory ? start_ : context_.working_directory(), path, leaf);
}

Result<Path> PathWalk::resolve(Leaf& leaf, Follow follow) {
  for (;;) {
    Path found = TRY(step(leaf, leaf.name));
    bool wants_directory = leaf.trailing_slash;
    if (found.inode->is_link() && (follow == Follow::kYes || wants_directory)) {
      TRY(admit_link(*found.mount));
      auto& link = static_cast<Link&>(*found.inode);
      if (std::string_view target = link.target(); !target.empty()) {
        Leaf next;
        PathWalk onward = *this;  // copies, so that the common path can keep these in registers
        Result<> walked = onward.walk_link(leaf, target, next);
        links_followed_ = onward.links_followed_;
        leaf = next;
        TRY(walked);
        leaf.trailing_slash |= wants_directory;
        continue;
      }
      leaf.directory = nullptr;
      found = TRY(link.destination());
    }
    if (wants_directory && !found.inode->is_directory()) return Error(ENOTDIR);
    return found;
  }
}

Result<Path> PathWalk::find(std::string_view path, Follow follow) {
  Leaf leaf;
  TRY(find_leaf(path, leaf));
  return resolve(leaf, follow);
}

Result<DirectoryPath> PathWalk::find_directory(std::string_view path) {
  return searchable(DirectoryPath::of(TRY(find(path))), credentials_);
}
