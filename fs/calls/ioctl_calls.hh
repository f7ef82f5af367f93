// The requests of ioctl that ask about a file's storage, whatever kind of file it is.
#pragma once

#include "kernel/task/task.hh"

// Passes any other request on to the file.
Result<long> control_storage(Task& task, File& file, u32 request, u64 argument);
