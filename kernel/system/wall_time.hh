#pragma once

#include "kernel/task/task.hh"

// Sets the wall clock, if the task may, and moves the timers that follow it. It has safe points.
Result<> set_wall_time(const Task& task, Nanoseconds now);
