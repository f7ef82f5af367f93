// ftruncate and fallocate, after the descriptor has been looked up.
#pragma once

#include "fs/vfs/file.hh"

Result<long> truncate_file(Borrowed<File> file, i64 size);
Result<long> allocate_file(Borrowed<File> file, int mode, i64 offset, i64 length);
