// What happens after a broken invariant. panic() itself is declared in base.hh.
#pragma once

#include <cstdarg>

#include "kernel/lib/hook.hh"

// They report it and stop the machine.
inline HookList<void(const char* format, va_list arguments)> panic_hooks;
