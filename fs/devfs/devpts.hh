// devpts, in which each pseudo-terminal's slave has a node named after its minor number. None of
// these sleeps.
#pragma once

#include "fs/vfs/path.hh"

Result<> start_devpts();

// The node is the caller's, unless the mount's options say otherwise.
Result<> add_slave_node(u32 device);
void remove_slave_node(u32 device);
// It is seen through the mount that goes with the master's path, if there is one.
Result<Path> find_slave_node(u32 device, const Path* master = nullptr);
