// The newer calls on futexes, which have one operation each.
#include "kernel/futex/futex_table.hh"
#include "kernel/syscall/syscall.hh"

// These are newer than the oldest headers that Abel builds with.
#ifndef __NR_futex_wake
#define __NR_futex_wake 454
#define __NR_futex_wait 455
#define __NR_futex_requeue 456
#endif

namespace {

// Like Linux, it has words of only one size.
Result<> check_flags(u32 flags) {
  return Error((flags & ~FUTEX_PRIVATE_FLAG) == FUTEX_32 ? 0 : EINVAL);
}

Result<Futex> futex_at(Task& task, u64 address, u32 flags) {
  TRY(check_flags(flags));
  return Futex::at(task, address, flags & FUTEX_PRIVATE_FLAG);
}

Result<u32> as_word(u64 value) {
  if (value > UINT32_MAX) return Error(EINVAL);
  return static_cast<u32>(value);
}

Result<u32> as_bitset(u64 mask) { return mask ? as_word(mask) : Error(EINVAL); }

Result<futex_waitv> load_entry(UserIn<futex_waitv> given) {
  futex_waitv entry = TRY(given.load());
  if (entry.__reserved) return Error(EINVAL);
  TRY(check_flags(entry.flags));
  TRY(as_word(entry.val));
  return entry;
}

Result<Futex::Expectation> expectation_of(Task& task, const futex_waitv& entry) {
  Futex futex = TRY(Futex::at(task, entry.uaddr, entry.flags & FUTEX_PRIVATE_FLAG));
  return Futex::Expectation{futex, static_cast<u32>(entry.val)};
}

Result<Deadline> load_deadline(UserIn<timespec> time, int clock) {
  if (!time) return Deadline{};
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) return Error(EINVAL);
  return Deadline{TRY(to_nanoseconds(TRY(time.load()))), clock == CLOCK_REALTIME};
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(futex_waitv, UserIn<futex_waitv> entries, unsigned count,
                                    unsigned flags, UserIn<timespec> time, int clock) {
  if (flags || !entries || count == 0 || count > FUTEX_WAITV_MAX) return Error(EINVAL);
  Deadline deadline = TRY(load_deadline(time, clock));
  auto wanted = TRY(HeapArray<Futex::Expectation>::create(count));
  int error = 0;  // of a futex, which a later entry's own comes before
  for (unsigned index = 0; index < count; index++) {
    Result<Futex::Expectation> found = expectation_of(task, TRY(load_entry(entries + index)));
    wanted[index] = *found;
    error = error ?: found.error();
  }
  if (error) return Error(error);
  return TRY(Futex::wait_for_any({wanted.data(), count}, deadline));
}

[[gnu::flatten]] SYSCALL(futex_wait, u64 address, u64 value, u64 mask, unsigned flags,
                         UserIn<timespec> time, int clock) {
  TRY(check_flags(flags));
  u32 expected = TRY(as_word(value));
  TRY(as_word(mask));
  Deadline deadline = TRY(load_deadline(time, clock));
  u32 bitset = TRY(as_bitset(mask));
  return zero_or_error(TRY(futex_at(task, address, flags)).wait(expected, bitset, deadline));
}

[[gnu::flatten]] SYSCALL(futex_wake, u64 address, u64 mask, int count, unsigned flags) {
  u32 bitset = TRY(as_bitset(mask));
  Futex futex = TRY(futex_at(task, address, flags));
  return count == 0 ? 0 : futex.wake(count, bitset);
}

SYSCALL(futex_requeue, UserIn<futex_waitv> pair, unsigned flags, int wakes, int moves) {
  if (flags || !pair || wakes < 0 || moves < 0) return Error(EINVAL);
  futex_waitv from = TRY(load_entry(pair)), to = TRY(load_entry(pair + 1));
  if (from.flags != to.flags) return Error(EINVAL);
  auto [source, expected] = TRY(expectation_of(task, from));
  return TRY(source.requeue(TRY(expectation_of(task, to)).futex, wakes, moves, expected));
}
