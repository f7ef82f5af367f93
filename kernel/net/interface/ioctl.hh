// The requests about network interfaces, which any socket answers.
#pragma once

#include "kernel/lib/result.hh"

Result<long> interface_ioctl(int family, u32 request, u64 argument);
