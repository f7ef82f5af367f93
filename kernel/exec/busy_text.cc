// ETXTBSY. No file counts its writers or the processes that run it, so these search for them.
#include "fs/fd/fd_table.hh"
#include "fs/memfs/regular_file.hh"
#include "kernel/task/task.hh"

namespace {

bool any_thread_that(auto test) {
  bool found = false;
  for_each_process([&](Process& process) {
    if (Borrowed<Task> thread = process.any_thread(); thread && !found) found = test(*thread);
  });
  return found;
}

}  // namespace

bool RegularFile::is_running() const {
  return any_thread_that([this](const Task& thread) {
    AddressSpace* space = thread.address_space.get();
    auto* program = static_cast<File*>(space ? space->image.executable.get() : nullptr);
    return program && program->inode() == this;
  });
}

bool RegularFile::is_open_for_writing() const {
  return is_mapped_for_writing() || any_thread_that([this](const Task& thread) {
           const FdTable* table = thread.fd_table.get();
           for (auto fd = table ? table->next_open(0) : std::nullopt; fd;
                fd = table->next_open(*fd + 1)) {
             Result<Borrowed<File>> file = table->get(*fd);
             if (file && (*file)->inode() == this && (*file)->writable()) return true;
           }
           return false;
         });
}
