#include "fs/names/context.hh"

FsContext::FsContext(Directory& root, Directory& working, u32 umask)
    : Refcounted(Mode::kEager), root_(&root), working_(&working), umask_(umask) {
  root.ref();
  working.ref();
}

void FsContext::expire() {
  root().unref();
  working_directory().unref();
}

Result<Ref<FsContext>> FsContext::copy() const {
  return make_ref<FsContext>(root(), working_directory(), umask());
}

void FsContext::replace(std::atomic<Directory*>& place, Directory& directory) {
  if (place.load(relaxed) == &directory) return;
  directory.ref();
  place.exchange(&directory)->unref();
}
