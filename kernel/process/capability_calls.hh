// The options of prctl that concern capabilities.
#pragma once

#include "kernel/task/task.hh"

Result<long> read_bounding_set(const Task& task, u64 capability);
Result<long> drop_from_bounding_set(Task& task, u64 capability);
Result<long> control_ambient_set(Task& task, u64 request, u64 capability);
Result<long> set_secure_bits(Task& task, u64 bits);
Result<long> keep_capabilities(Task& task, u64 keeps);
Result<long> forgo_new_privileges(Task& task);
