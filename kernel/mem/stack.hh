// Kernel stacks, each with unmapped pages below it. Each core keeps a few spare ones.
#pragma once

#include "kernel/lib/base.hh"

// A stack is known by its top. Null if memory is out.
u8* allocate_stack();
void free_stack(u8* top);
void drain_stack_cache();
