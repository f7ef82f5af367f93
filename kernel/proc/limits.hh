// Resource limits.
#pragma once

#include "kernel/proc/process.hh"

// For init, from which every other process inherits them.
void set_default_limits(Process& process);
