// Resource limits.
#pragma once

#include "kernel/task/process.hh"

// For init, from which every other process inherits them.
void set_default_limits(Process& process);
