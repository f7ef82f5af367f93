// The calls on names, for a UserString or a CopiedString.
#pragma once

#include "fs/calls/user_path.hh"

template <class String>
Result<long> mkdir_at(Task& task, int directory, String path, u32 mode);
template <class String>
Result<long> symlink_at(Task& task, String target, int directory, String path);
template <class String>
Result<long> link_at(Task& task, int old_directory, String old_path, int directory, String path,
                     int flags);
template <class String>
Result<long> unlink_at(Task& task, int directory, String path, int flags);
template <class String>
Result<long> rename_at(Task& task, int old_directory, String old_path, int directory, String path,
                       unsigned flags);
