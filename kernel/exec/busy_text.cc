#include "kernel/exec/busy_text.hh"

#include "fs/memfs/shmem.hh"
#include "kernel/task/searches.hh"

namespace {

bool is_running(const RegularFile& file) {
  return any_thread_that([&](const Task& thread) {
    Borrowed<AddressSpace> space = thread.address_space.borrow();
    auto* program = static_cast<File*>(space ? space->image.executable.get() : nullptr);
    return program && program->inode() == &file;
  });
}
const Hook find_text_users(text_user_hooks, is_running);

bool is_open_for_writing(const RegularFile& file) {
  return any_open_file_that([&](File& open) { return open.inode() == &file && open.writable(); });
}

}  // namespace

// As on Linux, a memfd can be run through the descriptor that wrote it.
Result<> use_as_text(RegularFile& file) {
  if (file.is_text()) return {};
  if (!is_shmem_file(file) && (file.is_mapped_for_writing() || is_open_for_writing(file)))
    return Error(ETXTBSY);
  file.mark_as_text();
  return {};
}
