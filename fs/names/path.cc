#include "fs/names/path.hh"
#include "fs/names/open.hh"

#include "fs/memfs/directory.hh"
#include "fs/memfs/regular_file.hh"
#include "fs/vfs/anonymous_inode.hh"
#include "fs/vfs/symbolic_link.hh"

namespace {

constexpr unsigned kMaxLinks = 40;

const char* skip_slashes(const char* at, const char* end) {
  while (at < end && *at == '/') at++;
  return at;
}

Directory& uncover(Directory& directory) {
  Directory* root = directory.mounted.load(acquire);
  return root ? *root : directory;
}

// Where the directory's name is: for a mounted root, at the directory that it covers.
Directory& named_place(Directory& directory) {
  Directory* point = directory.mount_point.load(acquire);
  return point ? *point : directory;
}

Result<Directory*> as_directory(Inode* inode) {
  if (!inode->is_directory()) return Error(ENOTDIR);
  return static_cast<Directory*>(inode);
}

}  // namespace

[[gnu::noinline]] Error refuse_long_name(Directory& directory) {
  MemfsDirectory* stored = directory.as_stored();
  return Error(stored && !stored->removed() ? ENAMETOOLONG : ENOENT);
}

Result<> PathWalk::count_link() {
  if (++links_followed_ > kMaxLinks) return Error(ELOOP);
  return {};
}

[[gnu::always_inline]] inline Result<Location> PathWalk::step(Directory& directory,
                                                              const Name& name) const {
  if (name.text().size() <= 2) {
    if (name.text().empty() || name.is_dot()) return directory.location();
    if (name.is_dot_dot()) {
      if (&directory == &context_.root()) return directory.location();
      return uncover(named_place(directory).parent()).location();
    }
  }
  Inode* inode = TRY(look_up(directory, name));
  if (inode->is_directory()) inode = &uncover(static_cast<Directory&>(*inode));
  return Location{inode, &directory, name.hash()};
}

Result<> PathWalk::walk(Directory* directory, std::string_view path, Leaf& leaf) {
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
      directory = &context_.root();
      at = skip_slashes(at, end);
    }
    leaf.name = Name::first_in(at, end);
    const char* slash = leaf.name.text().end();
    if (slash > at) TRY(directory->permit(credentials_, kMayExecute));
    at = skip_slashes(slash, end);
    if (at == end) {
      if (depth == 0) {
        leaf.directory = directory;
        leaf.trailing_slash = slash < end;
        return {};
      }
      depth--;
      at = interrupted[depth].at, end = interrupted[depth].end;
    }

    Inode* inode = TRY(step(*directory, leaf.name)).inode;
    if (inode->is_link()) {
      TRY(count_link());
      auto& link = static_cast<Link&>(*inode);
      if (std::string_view target = link.target(); !target.empty()) {
        interrupted[depth++] = {at, end};
        at = target.begin(), end = target.end();
        continue;
      }
      inode = TRY(link.destination()).inode;
    }
    directory = TRY(as_directory(inode));
  }
}

[[gnu::noinline, gnu::flatten]] Result<> PathWalk::walk_link(Directory& start,
                                                             std::string_view path, Leaf& leaf) {
  return walk(&start, path, leaf);
}

Result<> PathWalk::find_leaf(std::string_view path, Leaf& leaf) {
  return walk(start_ ? start_ : &context_.working_directory(), path, leaf);
}

Result<Location> PathWalk::resolve(Leaf& leaf, Follow follow) {
  for (;;) {
    Location found = TRY(step(*leaf.directory, leaf.name));
    bool wants_directory = leaf.trailing_slash;
    if (found.inode->is_link() && (follow == Follow::kYes || wants_directory)) {
      TRY(count_link());
      auto& link = static_cast<Link&>(*found.inode);
      if (std::string_view target = link.target(); !target.empty()) {
        Leaf next;
        PathWalk onward = *this;  // copies, so that the common path can keep these in registers
        Result<> walked = onward.walk_link(*leaf.directory, target, next);
        links_followed_ = onward.links_followed_;
        leaf = next;
        TRY(walked);
        leaf.trailing_slash |= wants_directory;
        continue;
      }
      leaf.directory = nullptr;
      found = TRY(link.destination());
    }
    if (wants_directory) TRY(as_directory(found.inode));
    return found;
  }
}

Result<Location> PathWalk::find(std::string_view path, Follow follow) {
  Leaf leaf;
  TRY(find_leaf(path, leaf));
  return resolve(leaf, follow);
}

Result<Directory*> PathWalk::find_directory(std::string_view path) {
  Directory* directory = TRY(as_directory(TRY(find(path)).inode));
  TRY(directory->permit(credentials_, kMayExecute));
  return directory;
}

Result<std::string_view> path_of(Directory& directory, const Directory& root,
                                 std::span<char> buffer) {
  char* end = buffer.data() + buffer.size();
  char* start = end;
  for (Directory* at = &directory; at != &root;) {
    at = &named_place(*at);
    Directory& parent = at->parent();
    MemfsDirectory* stored = at->as_stored();
    if (stored && stored->removed()) return Error(ENOENT);
    if (&parent == at) break;
    std::string_view name = parent.name_of(*at, at->name_hash());
    if (name.empty()) {
      // In the middle of a rename, a directory has left its old name and not learnt the new.
      if (!stored) return Error(ENOENT);
      relax();
      continue;
    }
    if (name.size() >= static_cast<size_t>(start - buffer.data())) return Error(ENAMETOOLONG);
    start -= name.size();
    copy_bytes(start, name.data(), name.size());
    *--start = '/';
    at = &parent;
  }
  if (start == end) *--start = '/';
  return std::string_view(start, end);
}

std::string_view find_name(Location& location) {
  if (!location.parent) return {};
  std::string_view name = location.parent->name_of(*location.inode, location.name_hash);
  if (!name.empty() || location.inode->counters.count(InodeCounters::kLinks) <= 0) return name;
  // Widen the search, since most files are renamed to somewhere near.
  for (Directory* scope = location.parent; scope->as_stored(); scope = &scope->parent()) {
    if (auto found = scope->as_stored()->search(*location.inode)) {
      location = *found;
      return location.parent->name_of(*location.inode, location.name_hash);
    }
    if (scope == &scope->parent()) break;
  }
  return {};
}

Result<> print_path(TextSink& text, const Location& given, const Directory& root) {
  Inode& inode = *given.inode;
  if (inode.is_stand_in()) {
    const File::Identity& who = static_cast<StandIn&>(inode).identity();
    text.append(who.name);
    if (who.number) text.print(":[%lu]", who.number);
    return {};
  }

  auto storage = TRY(HeapArray<char>::create(PATH_MAX));
  std::span<char> buffer(storage.data(), storage.size());
  Location location = given;
  if (inode.is_directory()) {
    auto& directory = static_cast<Directory&>(inode);
    Result<std::string_view> path = path_of(directory, root, buffer);
    if (path.error() != ENOENT) {
      text.append(TRY(path));
      return {};
    }
    location = directory.location();
  }

  std::string_view name = find_name(location);
  if (location.parent) {
    Result<std::string_view> path = path_of(*location.parent, root, buffer);
    if (path.error() == ENAMETOOLONG) return Error(ENAMETOOLONG);
    if (path && path->size() > 1) text.append(*path);
  }
  text.append("/");
  RegularFile* regular = inode.as_regular();
  if (!name.empty()) {
    text.append(name);
  } else if (regular && is_nameless(inode)) {
    // Programs know shared anonymous memory by the name that Linux gives it.
    text.append(regular->memfd_name().empty() ? "dev/zero" : regular->memfd_name());
    text.append(" (deleted)");
  } else {
    text.print("#%lu (deleted)", inode.number());
  }
  return {};
}
