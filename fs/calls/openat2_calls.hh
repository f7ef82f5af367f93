#pragma once

#include <linux/openat2.h>

#include "fs/calls/user_path.hh"

// As openat2, once its structure has been read.
Result<long> open_as_told(Task& task, int directory, UserString path, const open_how& how);
