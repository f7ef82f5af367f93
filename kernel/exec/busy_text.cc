#include "kernel/exec/busy_text.hh"

#include "fs/fd/fd_table.hh"
#include "fs/memfs/shmem.hh"
#include "kernel/task/task.hh"

namespace {

bool any_thread_that(auto test) {
  bool found = false;
  for_each_process_slowly([&](Process& process) {
    if (Borrowed<Task> thread = process.any_thread(); thread && !found) found = test(*thread);
  });
  return found;
}

bool is_running(const RegularFile& file) {
  return any_thread_that([&](const Task& thread) {
    Borrowed<AddressSpace> space = thread.address_space.borrow();
    auto* program = static_cast<File*>(space ? space->image.executable.get() : nullptr);
    return program && program->inode() == &file;
  });
}
const Hook find_text_users(text_user_hooks, is_running);

bool is_open_for_writing(const RegularFile& file) {
  return any_thread_that([&](const Task& thread) {
    Borrowed<FdTable> table = thread.fd_table.borrow();
    for (auto fd = table ? table->next_open(0) : std::nullopt; fd; fd = table->next_open(*fd + 1)) {
      Result<Borrowed<File>> open = table->get(*fd);
      if (open && (*open)->inode() == &file && (*open)->writable()) return true;
    }
    return false;
  });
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
