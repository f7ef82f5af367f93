// Building a new program's address space. Nothing here changes the task that will run it, so
// execve can fail at any point and carry on.
#pragma once

#include "kernel/exec/arguments.hh"
#include "kernel/proc/task.hh"

struct LoadedProgram {
  Ref<AddressSpace> space;
  Ref<Credentials> identity;
  u64 entry = 0, stack_pointer = 0;
};

// Which file to run, as execveat takes it.
struct ProgramPath {
  std::string_view path;
  Borrowed<File> directory;
  int flags = 0;
  // How an interpreter could open it. Empty if it could not.
  std::string_view public_name = path;
};

// Follows `#!` lines and an ELF program's interpreter. It takes the directories and the identity
// of `task`.
Result<LoadedProgram> load_program(const Task& task, const ProgramPath& where,
                                   Arguments& arguments);

// Gives the program to a task that is alone in its process, and has no address space loaded.
void install_program(Task& task, LoadedProgram program, std::string_view path);
