// The commands of fcntl that concern locks.
#pragma once

#include "kernel/task/task.hh"

Result<> control_lock(Task& task, int fd, int command, UserInOut<flock> argument);
