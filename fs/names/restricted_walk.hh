// A walk under the RESOLVE_ flags of openat2, which forbid links, mounts or leaving a tree.
//
// It hands a PathWalk one name at a time and follows the links itself, so other walks pay nothing.
#pragma once

#include "fs/names/walk.hh"

class RestrictedWalk {
 public:
  // `start` is where relative paths start, and the top for RESOLVE_BENEATH and RESOLVE_IN_ROOT.
  RestrictedWalk(const FsContext& context, const Credentials& credentials, DirectoryPath start,
                 u64 restrictions)
      : context_(context), credentials_(credentials), start_(start), restrictions_(restrictions) {}

  Result<Path> find(std::string_view path, Follow follow);

  // After find(): the last name that it looked up, with any slashes after it, if that was the last
  // of the path. So after ENOENT, it is where a new file would go.
  struct End {
    DirectoryPath directory;
    std::string_view name;
  };
  const std::optional<End>& end() const { return end_; }

 private:
  bool has(u64 restriction) const { return restrictions_ & restriction; }
  Result<DirectoryPath> root_from(DirectoryPath place, bool is_for_link) const;
  Result<Path> step(DirectoryPath from, std::string_view name) const;
  Result<> admit_link(const Mount& mount);
  Result<Path> jump(DirectoryPath from, class Link& link) const;
  Result<> check_mount(DirectoryPath from, const Path& to) const;

  const FsContext& context_;
  const Credentials& credentials_;
  const DirectoryPath start_;
  const u64 restrictions_;
  unsigned links_followed_ = 0;
  std::optional<End> end_;
};
