#include "fs/names/path_text.hh"

#include <linux/limits.h>

#include "fs/vfs/anonymous_inode.hh"
#include "fs/vfs/directory.hh"
#include "fs/vfs/namespace_inode.hh"

namespace {

// Builds text from its end.
class TextBuilder {
 public:
  explicit TextBuilder(std::span<char> buffer) : buffer_(buffer), start_(buffer.size()) {}

  // Puts the dentry's name in front, and returns its parent's dentry. A root has neither.
  Result<Dentry*> prepend(const Dentry& dentry) {
    auto [parent, length] = dentry.copy_name(buffer_.first(start_));
    if (!parent) return nullptr;
    if (length >= start_) return Error(ENAMETOOLONG);
    start_ -= length + 1;
    buffer_[start_] = '/';
    return &parent->dentry;
  }

  std::string_view finish() {
    if (start_ == buffer_.size()) buffer_[--start_] = '/';
    return {&buffer_[start_], buffer_.size() - start_};
  }

 private:
  std::span<char> buffer_;
  size_t start_;
};

}  // namespace

Result<PathText> path_text(Path path, const Path& root, std::span<char> buffer) {
  TextBuilder text(buffer);
  while (path != root) {
    if (path.is_mount_root()) {
      Attachment* place = path.mount->attachment();
      if (!place) break;
      path = place->point.get();
    } else if (Dentry* parent = TRY(text.prepend(*path.dentry))) {
      path = Path::of(*path.mount, *parent);
    } else {
      break;
    }
  }
  return PathText{text.finish(), path == root};
}

Result<std::string_view> dentry_text(const Dentry& dentry, std::span<char> buffer) {
  TextBuilder text(buffer);
  for (const Dentry* at = &dentry; at;) at = TRY(text.prepend(*at));
  return text.finish();
}

Result<> print_path(TextSink& text, const Path& path, const Path& root, std::string_view escaped) {
  if (ProxyInode* proxy = path.inode->as_proxy()) {
    File::Identity who = proxy->file().identity();
    text.append(who.name);
    if (who.number) text.print(":[%lu]", who.number);
    return {};
  }
  if (auto* inode = NamespaceInode::of(path.inode.get()); inode && !path.mount->attachment())
    return inode->print_name(text), Result<>();
  auto storage = TRY(HeapArray<char>::create(PATH_MAX));
  print_escaped(text, TRY(path_text(path, root, {storage.data(), storage.size()})).text, escaped);
  if (path.dentry->is_unlinked()) text.append(" (deleted)");
  return {};
}

void print_escaped(TextSink& text, std::string_view given, std::string_view escaped) {
  for (size_t at = 0; (at = given.find_first_of(escaped)) != given.npos;) {
    text.append(given.substr(0, at));
    text.print("\\%03o", given[at]);
    given.remove_prefix(at + 1);
  }
  text.append(given);
}
