#include "kernel/core_dump/core_file.hh"

#include "fs/names/naming.hh"
#include "fs/names/open.hh"
#include "fs/names/path_text.hh"
#include "fs/procfs/core_settings.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/system/system_name.hh"

namespace {

using FileName = FixedText<PATH_MAX>;

// Whatever a program has called itself, the name leads to no other directory.
void print_component(TextSink& text, std::string_view name) {
  if (name.empty() || name == "." || name == "..") {
    text.append("!");
    name.remove_prefix(!name.empty());
  }
  for (const char& c : name) text.append(c == '/' ? "!" : std::string_view(&c, 1));
}

[[gnu::noinline]] void print_program(TextSink& text, const Task& task, bool with_directories) {
  std::array<char, PATH_MAX> buffer;
  auto* file = static_cast<File*>(task.space().image.executable.get());
  Result<Path> path = file ? file->path() : Error(ENOENT);
  Result<PathText> found = path ? path_text(*path, task.fs().root(), buffer) : Error(ENOENT);
  std::string_view name = found ? found->text : task.name.data();
  print_component(text, with_directories ? name : name.substr(name.rfind('/') + 1));
}

// An unknown one stands for nothing.
void print_specifier(TextSink& text, char letter, const Task& task, int signal) {
  switch (letter) {
    case '%': return text.append("%");
    case 'p': return text.print("%d", task.process().local_pid);
    case 'P': return text.print("%d", task.process().pid());
    case 'i': return text.print("%d", task.local_tid);
    case 'I': return text.print("%d", task.tid);
    case 'u': return text.print("%u", task.credentials().user.real);
    case 'g': return text.print("%u", task.credentials().group.real);
    case 'd': return text.append("1");  // only a dumpable process gets here
    case 's': return text.print("%d", signal);
    case 't': return text.print("%ld", wall_clock_now() / kSecond);
    case 'h': return print_component(text, system_name().nodename);
    case 'e': return print_component(text, task.name.data());
    case 'f':
    case 'E': return print_program(text, task, letter == 'E');
    case 'c': return text.print("%lu", task.limit(RLIMIT_CORE));
    case 'C': return text.print("%u", this_core());
  }
}

void print_name(TextSink& text, const Task& task, int signal) {
  auto [pattern, needs_pid] = proc::core_settings();
  for (const char* next = pattern.data(); *next; next++) {
    if (*next != '%') {
      text.append({next, 1});
    } else if (next[1]) {
      print_specifier(text, *++next, task, signal);
      needs_pid &= *next != 'p';
    }
  }
  if (needs_pid) text.print(".%d", task.process().local_pid);
}

}  // namespace

// The file is always a new one. So no link that another user has planted can redirect the dump, and
// nobody has it open already.
Result<CoreFile> CoreFile::create(Task& task, int signal) {
  FileName name;
  print_name(name, task, signal);
  if (name.view().empty()) return Error(ENOENT);
  auto walk = [&] { return PathWalk(task.fs(), task.credentials()); };
  static_cast<void>(with_retry([&]() -> Result<> {
    return remove_file(task.credentials(), TRY(walk().find_leaf(name.view())));
  }));
  CoreFile made;
  made.file_ = TRY(with_retry([&] {
    return open_file(walk(), name.view(), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  }));
  made.allowance_ = task.limit(RLIMIT_CORE);
  return made;
}

Result<> CoreFile::write(u64 offset, std::span<const u8> bytes) {
  if (bytes.size() > allowance_) return Error(EFBIG);
  allowance_ -= bytes.size();
  while (!bytes.empty()) {
    size_t written = TRY(with_retry([&] {
      IoBuffer from = IoBuffer::of_kernel({const_cast<u8*>(bytes.data()), bytes.size()});
      return file_->write_at(from, offset);
    }));
    if (written == 0) return Error(ENOSPC);
    offset += written, bytes = bytes.subspan(written);
  }
  return {};
}

Result<> CoreFile::set_size(u64 size) {
  return with_retry([&] { return resize_file(*file_->inode(), size); });
}
