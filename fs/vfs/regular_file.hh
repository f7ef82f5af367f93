// A file of bytes, and the operations that a file system gives it beside those of an open file.
#pragma once

#include "fs/io/io_buffer.hh"
#include "fs/vfs/inode.hh"
#include "kernel/lib/hook.hh"

class RegularFile : public Inode {
 public:
  virtual u64 size() const = 0;
  // Moves up to `count` bytes, and the buffer says how many it did. It does not sleep, but may
  // answer "would block".
  virtual Result<> read(IoBuffer& to, u64 offset, size_t count) = 0;
  // Describes where up to `count` of its bytes lie, as far as the first that is not in memory. They
  // are borrowed. Returns how many there are.
  virtual size_t lend(u64 offset, size_t count, std::span<iovec> pieces) = 0;
  // EPERM if the file is sealed against these permissions.
  virtual Result<> check_new_permissions(u32 /*permissions*/) const { return {}; }

  // A file is either text, which may be run, or data, which may be opened for writing. No file
  // counts its users of either kind, so exec searches for them when a file changes from one to the
  // other.
  bool is_text() const { return is_text_.load(relaxed); }
  using PageSource::is_mapped_for_writing;
  void mark_as_text() { is_text_.store(true, relaxed); }
  // ETXTBSY if it is being run. The caller has a reference.
  Result<> use_as_data() { return is_text() ? stop_being_text() : Result<>(); }

  // A file made with O_TMPFILE may be given its first name, though it has no links.
  std::atomic<bool> linkable = false;

 protected:
  explicit RegularFile(const InodeAttributes& attributes) : Inode(attributes, Class::kRegular) {}

 private:
  Result<> stop_being_text();

  std::atomic<bool> is_text_ = false;
};

// Whether some process is running the file. They may have safe points.
inline HookList<bool(const RegularFile&)> text_user_hooks;

// These three act on behalf of the caller.

// Sets the size of a file that it may write, and to which it has a reference. It may sleep.
Result<> resize_file(Inode& inode, u64 size);
// It is changing the contents.
void note_modification(Inode& inode);
// It has tried to pass RLIMIT_FSIZE.
Error exceed_size_limit();
