#include "fs/vfs/regular_file.hh"

#include <linux/resource.h>
#include <linux/signal.h>

#include "fs/vfs/changes.hh"
#include "fs/vfs/inode_extras.hh"
#include "kernel/cred/caller.hh"

RegularFile* Inode::as_regular() {
  return class_ == Class::kRegular ? static_cast<RegularFile*>(this) : nullptr;
}

[[gnu::noinline]] Result<> RegularFile::stop_being_text() {
  if (text_user_hooks.any(*this)) return Error(ETXTBSY);
  is_text_.store(false, relaxed);
  return {};
}

[[gnu::noinline]] Error exceed_size_limit() {
  current_caller().raise(SIGXFSZ);
  return Error(EFBIG);
}

// A program that has been changed loses its privileges.
[[gnu::noinline]] static void drop_privileges(Inode& inode) {
  if (InodeExtras* extras = inode.extras()) extras->xattrs.drop_capabilities();
  if (!(inode.mode() & (S_ISUID | S_ISGID))) return;
  const Credentials& who = current_caller().credentials();
  if (!who.can(CAP_FSETID)) inode.drop_set_id_bits(who);
}

void note_modification(Inode& inode) {
  changes::note_contents(inode);
  if ((inode.mode() & (S_ISUID | S_ISGID)) | reinterpret_cast<uintptr_t>(inode.extras()))
      [[unlikely]]
    drop_privileges(inode);
}

[[gnu::noinline, gnu::flatten]] Result<> resize_file(Inode& inode, u64 size) {
  RegularFile* file = inode.as_regular();
  if (file && size > current_caller().limit(RLIMIT_FSIZE) && size > file->size())
    return exceed_size_limit();
  TRY(inode.truncate(size));
  note_modification(inode);
  return {};
}
