// What the rest of the kernel tells the checkers, which are in kernel/check. Only the sanitized
// build has them, so every call stands under `if (kSanitized)`.
#pragma once

#include "kernel/lib/base.hh"

#ifdef ABEL_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

struct TrapFrame;

namespace checker {

// Before any other code runs.
void start();
// `take_zeroed` gives the physical address of so many bytes.
void watch_memory(u64 end_of_memory, u64 (*take_zeroed)(u64));

// Where a race would do harm. It waits a while, now and then, if a program has asked for that.
void perhaps_delay();

// Whether this allocation is to fail on purpose.
bool allocation_fails();
// `stale` is false of memory whose contents are known.
void pages_allocated(void* first, size_t count, bool stale);
void pages_freed(void* first, size_t count);

// Slabs leave at least this much after each object, unless it fills a page.
inline constexpr size_t kRedZone = kSanitized ? 8 : 0;
void kind_registered(unsigned kind, std::string_view type);
void slab_made(void* page);
void object_allocated(void* object, size_t size, unsigned kind);
void object_freed(void* object, size_t slot_size, unsigned kind);

// What is freed waits here, so that a stale pointer does not find the memory in use again.
enum class Ward : u8 { kObjects, kPages };
// Returns what has waited longest, if the ward is full.
void* quarantine(Ward ward, void* memory);
// Null if this core's ward is empty.
void* discharge(Ward ward);

// A byte in each lock, zero at first, where the checker notes the lock's class.
using LockClass = u8;
// The caller's address stands for the place in the source.
void locking(LockClass& lock);
void unlocking(LockClass& lock);
void spinning();
void safe_point();

using Call = long (*)(const TrapFrame&);
// Returns what to put in the call table.
Call watch_call(unsigned number, Call call);

// The name of a type, as the compiler spells it.
template <class T>
constexpr std::string_view name_of() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_prefix(text.find("T = ") + 4);
  return text.substr(0, text.find_first_of(";]"));
}

}  // namespace checker
