// Searches of every process, for the rare questions that no count answers. They have safe points.
#pragma once

#include "fs/fd/fd_table.hh"
#include "kernel/task/task.hh"

// It tests one thread of each process.
bool any_thread_that(auto test) {
  bool found = false;
  for_each_process_slowly([&](Process& process) {
    if (Borrowed<Task> thread = process.any_thread(); thread && !found) found = test(*thread);
  });
  return found;
}

// It passes over descriptors that were opened with O_PATH.
bool any_open_file_that(auto test) {
  return any_thread_that([&](const Task& thread) {
    Borrowed<FdTable> table = thread.fd_table.borrow();
    for (auto fd = table ? table->next_open(0) : std::nullopt; fd; fd = table->next_open(*fd + 1)) {
      if (Result<Borrowed<File>> open = table->get(*fd); open && test(**open)) return true;
    }
    return false;
  });
}
