#pragma once

#include <linux/openat2.h>

#include "fs/calls/user_path.hh"

Result<open_how> load_open_how(UserIn<u8> bytes, size_t size);
// As openat2, for a UserString or a CopiedString. The descriptor is one of that table.
template <class String>
Result<long> open_as_told(Task& task, FdTable& table, int directory, String string,
                          const open_how& how);
