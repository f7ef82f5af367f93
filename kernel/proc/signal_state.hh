// The parts of a process and of a task that belong to signals and interval timers.
#pragma once

#include "kernel/lib/result.hh"

class ProcessSignals {};

class TaskSignals {};
