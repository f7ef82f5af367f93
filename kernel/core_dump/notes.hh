// The notes in a core file: all that a debugger needs beside the memory.
#pragma once

#include "kernel/core_dump/core_file.hh"

struct Victim {
  const siginfo_t& cause;
  SignalSet mask;            // the first thread's, before the dump began
  std::span<Task*> threads;  // the running task, and then those that have paused
};

// Returns the offset after them.
Result<u64> write_notes(CoreFile& file, u64 offset, const Victim& victim);
