// Pseudo-terminals.
#pragma once

#include "fs/vfs/file.hh"

inline constexpr u32 kMaxPseudoTerminals = 4096;
u32 count_pseudo_terminals();

// The driver of /dev/ptmx. It makes a terminal, which is /dev/pts/N until the master is closed.
Result<Ref<File>> open_pseudo_terminal_master(u32 device, int flags);
void register_pseudo_terminal_slaves();
