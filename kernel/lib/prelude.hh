// Included first in every kernel file, by the compiler's command line.
//
// libstdc++ 12 is configured for a hosted system, and would drag in glibc's types, which clash
// with Linux's own. This file asks it for the freestanding parts only.
#pragma once

// clang-format off
#include <bits/c++config.h>
#include <bit>
#undef _GLIBCXX_HOSTED
#define _GLIBCXX_HOSTED 0
#undef _GLIBCXX_HAS_GTHREADS
#undef _GLIBCXX_HAVE_LINUX_FUTEX
#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#undef __GLIBC__  // or the UAPI headers leave some definitions to it
// clang-format on
