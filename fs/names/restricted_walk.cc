#include "fs/names/restricted_walk.hh"

#include <linux/openat2.h>

#include "fs/vfs/symbolic_link.hh"

namespace {

constexpr u64 kScoped = RESOLVE_BENEATH | RESOLVE_IN_ROOT;

std::string_view without_leading_slashes(std::string_view path) {
  return path.substr(std::min(path.find_first_not_of('/'), path.size()));
}

bool lies_under(Path path, const Path& top) {
  while (path.mount.get() != top.mount.get()) {
    Attachment* place = path.mount->attachment();
    if (!place) return false;
    path = place->point.get();
  }
  Directory* directory = as_directory(path.inode.get());
  return directory && directory->is_within(*top.inode);
}

}  // namespace

Result<> RestrictedWalk::check_mount(DirectoryPath from, const Path& to) const {
  return Error(has(RESOLVE_NO_XDEV) && from.mount.get() != to.mount.get() ? EXDEV : 0);
}

Result<DirectoryPath> RestrictedWalk::root_from(DirectoryPath place, bool is_for_link) const {
  if (has(RESOLVE_BENEATH)) return Error(EXDEV);
  DirectoryPath root = has(RESOLVE_IN_ROOT) ? start_ : context_.root();
  if (is_for_link) TRY(check_mount(place, root));
  return root;
}

Result<Path> RestrictedWalk::step(DirectoryPath from, std::string_view name) const {
  bool climbs = has(kScoped) && name == "..";
  bool is_at_top = climbs && from == start_;
  Path found =
      TRY(PathWalk(context_, credentials_, from).find(is_at_top ? "." : name, Follow::kNo));
  if (is_at_top && has(RESOLVE_BENEATH)) return Error(EXDEV);
  // Somebody has moved the directory out from under the top.
  if (climbs && !lies_under(found, start_)) return Error(EAGAIN);
  TRY(check_mount(from, found));
  return found;
}

Result<> RestrictedWalk::admit_link(const Mount& mount) {
  bool is_forbidden = has(RESOLVE_NO_SYMLINKS) || mount.flags() & MS_NOSYMFOLLOW;
  return Error(is_forbidden || ++links_followed_ > PathWalk::kMaxLinks ? ELOOP : 0);
}

// Through a link of /proc that leads straight to a file.
Result<Path> RestrictedWalk::jump(DirectoryPath from, Link& link) const {
  Path destination = TRY(link.destination());
  if (has(RESOLVE_NO_MAGICLINKS)) return Error(ELOOP);
  if (has(kScoped)) return Error(EXDEV);
  TRY(check_mount(from, destination));
  return destination;
}

Result<Path> RestrictedWalk::find(std::string_view path, Follow follow) {
  if (path.empty()) return Error(ENOENT);
  std::array<std::string_view, PathWalk::kMaxLinks> interrupted;  // by links in their middles
  size_t depth = 0;
  bool wants_directory = false;

  for (DirectoryPath place = start_;;) {
    if (path.starts_with('/')) place = TRY(root_from(place, links_followed_ > 0));
    std::string_view rest = without_leading_slashes(path);
    std::string_view name = rest.substr(0, rest.find('/'));
    path = without_leading_slashes(rest.substr(name.size()));
    bool is_last = path.empty() && depth == 0;
    if (path.empty() && depth > 0) path = interrupted[--depth];
    wants_directory |= is_last && rest.size() > name.size();

    end_ = is_last ? std::optional<End>({place, rest}) : std::nullopt;
    Path found = name.empty() ? Path(place) : TRY(step(place, name));
    if (found.inode->is_link() && (!is_last || wants_directory || follow == Follow::kYes)) {
      TRY(admit_link(*found.mount));
      end_.reset();
      auto& link = static_cast<Link&>(*found.inode);
      if (!link.target().empty()) {
        if (!is_last) interrupted[depth++] = path;
        path = link.target();
        continue;
      }
      found = TRY(jump(place, link));
    }
    if (is_last && !wants_directory) return found;
    place = TRY(DirectoryPath::of(found));
    if (is_last) return found;
  }
}
