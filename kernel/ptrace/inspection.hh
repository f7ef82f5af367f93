// The requests that read and change a stopped tracee.
#pragma once

#include "kernel/ptrace/tracee.hh"

// The caller holds the tracer's lock. EIO for a request that it does not know.
Result<long> inspect(Tracee& tracee, long request, u64 address, u64 data);
