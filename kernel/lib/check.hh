// What the rest of the kernel tells the checkers, which are in kernel/check. They fill in these
// pointers before any other code runs. Only the sanitized build has them, so every call stands
// under `if (kSanitized)`.
#pragma once

#include "kernel/lib/base.hh"

#ifdef ABEL_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

namespace checker {

// `take_zeroed` gives the physical address of so many bytes.
inline void (*watch_memory)(u64 end_of_memory, u64 (*take_zeroed)(u64));

// Panics unless the bytes may be touched.
inline void (*check_access)(const void* memory, size_t size, const char* verb);

// Where a race would do harm. It waits a while, now and then, if a program has asked for that.
inline void (*perhaps_delay)();

// Whether this allocation is to fail on purpose.
inline bool (*allocation_fails)();
// `stale` is false of memory whose contents are known.
inline void (*pages_allocated)(void* first, size_t count, bool stale);
inline void (*pages_freed)(void* first, size_t count);

// Slabs leave at least this much after each object, unless it fills a page.
inline constexpr size_t kRedZone = kSanitized ? 8 : 0;
inline void (*kind_registered)(unsigned kind, std::string_view type);
inline void (*slab_made)(void* page);
inline void (*object_allocated)(void* object, size_t size, unsigned kind);
inline void (*object_freed)(void* object, size_t slot_size, unsigned kind);

// What is freed waits here, so that a stale pointer does not find the memory in use again.
enum class Freed : u8 { kObjects, kPages };
// Returns what has waited longest, if the quarantine is full.
inline void* (*quarantine)(Freed what, void* memory);
// Null if this core's quarantine is empty.
inline void* (*leave_quarantine)(Freed what);

// A byte in each lock, zero at first, where the checker notes the lock's class.
using LockClass = u8;
// The caller's address stands for the place in the source.
inline void (*locking)(LockClass& lock);
inline void (*unlocking)(LockClass& lock);
inline void (*spinning)();
inline void (*safe_point)();
// The core comes from user mode, or from being idle.
inline void (*entered_kernel)();

// Around each system call's handler. The second is told whether the first chose it to fail.
inline bool (*begin_call)(unsigned number);
inline void (*end_call)(bool was_chosen);

// The name of a type, as the compiler spells it.
template <class T>
constexpr std::string_view name_of() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_prefix(text.find("T = ") + 4);
  return text.substr(0, text.find_first_of(";]"));
}

}  // namespace checker
