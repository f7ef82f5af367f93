// An open file description: what a descriptor refers to.
//
// System calls borrow a File from the descriptor table. An operation that sleeps first takes a
// reference with try_ref(), and fails with EBADF if that fails. The last close is expire(), which
// is immediate while the file is eager. Inheriting a file whose last close nobody can observe
// makes it scalable.
#pragma once

#include <linux/fcntl.h>

#include "kernel/arch/user.hh"
#include "kernel/proc/wait_queue.hh"

class File : public Refcounted {};
