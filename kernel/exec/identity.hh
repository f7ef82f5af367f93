// Who a task becomes when it runs a program: the rules of set-ID bits and of capabilities.
#pragma once

#include "kernel/exec/executable.hh"
#include "kernel/task/task.hh"

struct ProgramIdentity {
  Ref<Credentials> credentials;
  bool is_secure = false;     // it has rights that its user lacks, and so must distrust its caller
  bool is_private = false;    // its memory is closed to its user
  bool gains_rights = false;  // that the caller did not have
};

// EPERM if the program relies on capabilities that it cannot have.
Result<ProgramIdentity> identity_for(const Task& task, const Executable& file);
