// Page faults in the copies of kernel/arch/mmu. Their callers may hold spin locks, so such a fault
// never waits. It is resolved at once, or its bytes are kept for later, or the copy fails.
#include <asm/processor-flags.h>

#include "kernel/arch/mmu/inline_copy.hh"
#include "kernel/entry/handlers.hh"
#include "vm/calls/page_fault.hh"

extern "C" const u8 user_access_start[], user_zero_start[], user_zero_end[], user_access_end[];
extern "C" void user_access_failed();
extern "C" InlineCopy inline_copies_start[], inline_copies_end[];

namespace {

bool is_within(const TrapFrame& frame, const u8* start, const u8* end) {
  return frame.rip >= reinterpret_cast<u64>(start) && frame.rip < reinterpret_cast<u64>(end);
}

// Keeps what the routine has yet to write in its present page, and starts it again after that. So
// each later page faults for itself, and a bad address there still fails the copy.
[[gnu::cold]] bool defer_write(TrapFrame& frame) {
  if (!(frame.code & kFaultOnWrite) || !is_within(frame, user_access_start, user_zero_end))
    return false;
  bool is_zeroing = is_within(frame, user_zero_start, user_zero_end);
  u64 to = frame.rdi;
  u64 end = is_zeroing ? frame.rdx : frame.rdx <= 8 ? to + frame.rdx : frame.r9 + 8;
  u64 size = std::min(end - to, kPageSize - to % kPageSize), rest = end - to - size;
  const void* from = is_zeroing ? nullptr : reinterpret_cast<const void*>(frame.rsi);
  Task& task = current_task();
  if (!task.deferred_writes.add(to, from, size)) return false;

  task.blocker = nullptr;
  frame.rdi += size;
  frame.rsi = is_zeroing ? rest : frame.rsi + size;
  frame.rdx = rest;
  frame.rip = reinterpret_cast<u64>(is_zeroing ? user_zero_start : user_access_start);
  return true;
}

bool resolve_or_defer(TrapFrame& frame, u64 address) {
  Task& task = current_task();
  if (task.deferred_writes.has_page_of(address) && defer_write(frame)) return true;
  Result<> resolved = resolve_copy_fault(frame, address);
  if (resolved) return true;
  if (resolved.error() == ERESTARTWAIT) return defer_write(frame);
  task.blocker = nullptr;  // no wait would cure this EFAULT
  return false;
}

const InlineCopy* inline_copy_at(u64 instruction) {
  const InlineCopy* copy = std::ranges::lower_bound(inline_copies_start, inline_copies_end,
                                                    instruction, {}, &InlineCopy::end);
  return copy != inline_copies_end && copy->start <= instruction ? copy : nullptr;
}

// Anything that is not simple is left to the routine that the caller tries next.
void resolve_or_give_up(TrapFrame& frame, u64 address, const InlineCopy& copy) {
  Task& task = current_task();
  if (!task.deferred_writes.has_page_of(address)) {
    if (resolve_copy_fault(frame, address)) return;
    task.blocker = nullptr;
  }
  frame.rflags &= ~(X86_EFLAGS_CF | X86_EFLAGS_ZF);
  frame.rip = copy.end;
}

}  // namespace

void sort_inline_copies() {
  std::ranges::sort(inline_copies_start, inline_copies_end, {}, &InlineCopy::end);
}

void handle_kernel_fault(TrapFrame& frame, u64 address) {
  if (is_within(frame, user_access_start, user_access_end) && address < USER_LIMIT + kPageSize) {
    if (address < USER_LIMIT && resolve_or_defer(frame, address)) return;
    frame.rax = frame.rip >= reinterpret_cast<u64>(copy_user_string) ? -1 : 0;
    frame.rip = reinterpret_cast<u64>(user_access_failed);
    return;
  }
  const InlineCopy* copy = address < USER_LIMIT ? inline_copy_at(frame.rip) : nullptr;
  if (!copy) panic("page fault at 0x%lx, with error code %lx", address, frame.code);
  resolve_or_give_up(frame, address, *copy);
}
