// Starting the other processors.
#pragma once

#include "kernel/lib/base.hh"

// Either is null if memory is out.
struct CoreMemory {
  void* variables;  // zeroed
  void* stack_top;
};

// Each that answers gets the next core number, and waits. The boot option `maxcpus` is a limit.
void start_other_cores(CoreMemory (*allocate)(unsigned node, size_t variables_size));
// Lets them go on, to `run`.
void release_other_cores(void (*run)());
