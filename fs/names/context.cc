#include "fs/names/context.hh"

FsContext::FsContext(DirectoryPath root, DirectoryPath working, u32 umask)
    : Refcounted(Mode::kEager), root_(root), working_(working), umask_(umask) {}

void FsContext::expire() {
  PathRef::adopt(root());
  PathRef::adopt(working_directory());
}

Result<Ref<FsContext>> FsContext::copy() const {
  return make_ref<FsContext>(root(), working_directory(), umask());
}

FsContext::SharedPath::SharedPath(DirectoryPath path)
    : mount_(path.mount.get()), directory_(path.directory.get()) {
  PathRef(path).leak();
}

[[gnu::noinline]] DirectoryPath FsContext::SharedPath::load_again() const {
  DirectoryPath path;
  while (!try_load(path)) relax();
  return path;
}

void FsContext::SharedPath::replace(DirectoryPath path) {
  for (;; relax()) {
    u32 version = version_.load(acquire) & ~1U;  // pairs with the last store below
    DirectoryPath old = load();
    if (old == path) return;
    if (!version_.compare_exchange_weak(version, version + 1)) continue;
    mount_.store(path.mount.get(), release);
    directory_.store(path.directory.get(), release);
    version_.store(version + 2, release);
    if (old.mount.get() != path.mount.get())
      path.mount->ref_scalable(), old.mount->unref_scalable();
    path.directory->ref_scalable(), old.directory->unref_scalable();
    return;
  }
}
