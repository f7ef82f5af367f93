// statx, for a UserString or a CopiedString. If it leaves a blocker, its answer may be out of date.
#pragma once

#include "fs/calls/user_path.hh"

template <class String>
Result<long> statx_at(Task& task, int directory, String path, int flags, u32 fields,
                      UserOut<struct statx> out);
