// Building a new program's address space. Nothing here changes the task that will run it, so
// execve can fail at any point and carry on.
#pragma once

#include "kernel/exec/arguments.hh"
#include "kernel/exec/identity.hh"

struct LoadedProgram {
  Ref<AddressSpace> space;
  ProgramIdentity identity;
  u64 entry = 0, stack_pointer = 0;
};

// Which file to run, as execveat takes it.
struct ProgramPath {
  std::string_view path;
  Borrowed<File> directory;
  int flags = 0;
  std::string_view public_name = path;  // as the program is told it
  bool is_reachable = true;             // whether an interpreter could open that
};

// These take the directories, the identity and the limits of `task`. The second follows `#!` lines
// and an ELF program's interpreter.
Result<Executable> find_program(const Task& task, const ProgramPath& where);
Result<LoadedProgram> load_program(const Task& task, Executable found, const ProgramPath& where,
                                   Arguments& arguments);

// Gives the program to a task that is alone in its process, and has no address space loaded.
void install_program(Task& task, LoadedProgram program, std::string_view path);
