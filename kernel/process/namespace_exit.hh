// The end of a PID namespace, which comes with that of its init.
#pragma once

#include "kernel/task/task.hh"

// For the init's last thread, before it gives up its children. It kills every other process in the
// namespace, and sleeps until each is a zombie. It returns the status with which the init ends.
int empty_namespace(Task& last, int status);
