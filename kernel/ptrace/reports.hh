// What wait() collects from the tracees of the caller's process.
#pragma once

#include "kernel/task/task.hh"

struct TraceQuery {
  int id = 0;  // zero for any
  std::optional<int> group;
  int options = 0;  // as waitid takes them
};

struct TraceReport {
  bool has_candidates = false;
  int id = 0;  // zero if there is no report
  int status = 0;
  u32 user = 0;
  Process* process = nullptr;  // borrowed
  // The process has ended, and is now for the caller to reap or to hand to its parent.
  bool releases_process = false;
};

// The caller's process has traced.
TraceReport collect_from_tracees(Task& caller, const TraceQuery& query);
// Whether the first thread of `child` is traced by one of `parent`.
bool traces(const Process& parent, const Process& child);
