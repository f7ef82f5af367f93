// Turning a path back into text. It follows the dentries' parents and the mounts' attachments, so
// its cost depends only on the length of the answer.
#pragma once

#include "fs/vfs/path.hh"

struct PathText {
  std::string_view text;
  bool is_reachable = true;  // false if it starts from some other top than the root
};
// Builds the text at the end of the buffer, as a task with this root would give it. ENAMETOOLONG if
// it does not fit.
Result<PathText> path_text(Path path, const Path& root, std::span<char> buffer);
// The same from the root of its own file system.
Result<std::string_view> dentry_text(const Dentry& dentry, std::span<char> buffer);

// Prints it as /proc/PID/fd shows it. Any character in `escaped` is given in octal.
Result<> print_path(TextSink& text, const Path& path, const Path& root,
                    std::string_view escaped = {});
void print_escaped(TextSink& text, std::string_view given, std::string_view escaped);
