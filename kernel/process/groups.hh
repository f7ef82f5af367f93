// Moving a process between process groups.
#pragma once

#include "kernel/task/process.hh"

// Puts a process in a new group of its own, in that session or else in a new one.
Result<> lead_new_group(Process& process, Session* session);
// Puts it in the group with this ID, which is its own or else must exist in its session.
Result<> join_group(Process& process, int id);
