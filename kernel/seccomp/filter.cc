#include "kernel/seccomp/filter.hh"

#include <linux/audit.h>

#include "kernel/syscall/syscall.hh"

namespace {

constexpr u16 kLoadWord = BPF_LD | BPF_W | BPF_ABS;
constexpr u32 kNumber = offsetof(seccomp_data, nr), kArchitecture = offsetof(seccomp_data, arch);

// `room` is how many instructions come after it.
bool is_valid(sock_filter step, size_t room) {
  switch (step.code) {
    case kLoadWord: return step.k < sizeof(seccomp_data) && step.k % sizeof(u32) == 0;
    case BPF_LD | BPF_MEM:
    case BPF_LDX | BPF_MEM:
    case BPF_ST:
    case BPF_STX: return step.k < BPF_MEMWORDS;
    case BPF_ALU | BPF_DIV | BPF_K: return step.k != 0;
    case BPF_ALU | BPF_LSH | BPF_K:
    case BPF_ALU | BPF_RSH | BPF_K: return step.k < 32;
    case BPF_JMP | BPF_JA: return step.k < room;
    case BPF_LD | BPF_IMM:
    case BPF_LDX | BPF_IMM:
    case BPF_LD | BPF_LEN:
    case BPF_LDX | BPF_LEN:
    case BPF_ALU | BPF_NEG:
    case BPF_MISC | BPF_TAX:
    case BPF_MISC | BPF_TXA:
    case BPF_RET | BPF_K:
    case BPF_RET | BPF_A: return true;
  }
  int operation = BPF_OP(step.code);
  if (step.code > UINT8_MAX) return false;
  if (BPF_CLASS(step.code) == BPF_ALU) return operation <= BPF_RSH || operation == BPF_XOR;
  return BPF_CLASS(step.code) == BPF_JMP && operation >= BPF_JEQ && operation <= BPF_JSET &&
         std::max(step.jt, step.jf) < room;
}

// Jumps go only forwards, so one pass finds the words that some way to each instruction leaves
// unset.
Result<> check(std::span<const sock_filter> code) {
  auto unset = TRY(HeapArray<u16>::create(code.size() + 1));
  std::ranges::fill(unset, 0);
  unset[0] = UINT16_MAX;
  for (size_t at = 0; at < code.size(); at++) {
    sock_filter step = code[at];
    if (!is_valid(step, code.size() - at - 1)) return Error(EINVAL);
    u16 here = unset[at], *after = &unset[at + 1];
    bool loads = step.code == (BPF_LD | BPF_MEM) || step.code == (BPF_LDX | BPF_MEM);
    if (loads && here >> step.k & 1) return Error(EINVAL);
    if (step.code == BPF_ST || step.code == BPF_STX) here &= ~(1 << step.k);
    if (step.code == (BPF_JMP | BPF_JA)) {
      after[step.k] |= here;
    } else if (BPF_CLASS(step.code) == BPF_JMP) {
      after[step.jt] |= here, after[step.jf] |= here;
    } else {
      *after |= here;
    }
  }
  return BPF_CLASS(code.back().code) == BPF_RET ? Result<>() : Error(EINVAL);
}

// A word of the seccomp_data that describes the call.
u32 word_at(u32 offset, const TrapFrame& call) {
  constexpr u32 kArguments = offsetof(seccomp_data, args);
  if (offset == kNumber) return call.code;
  if (offset == kArchitecture) return AUDIT_ARCH_X86_64;
  u64 whole = offset < kArguments ? call.rip : call.*kSyscallRegisters[(offset - kArguments) / 8];
  return whole >> offset % 8 * 8;
}

// How many instructions a jump passes over.
u32 distance_of(const sock_filter& jump, u32 left, u32 right) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return left & right ? jump.jt : jump.jf;
    default: return jump.k;
  }
}

u32 compute(int operation, u32 left, u32 right) {
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return left / right;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    default: return -left;
  }
}

}  // namespace

Result<Ref<Filter>> Filter::create(HeapArray<sock_filter> code, bool logs) {
  TRY(check({code.data(), code.size()}));
  return or_no_memory(Ref<Filter>::adopt(new Filter(std::move(code), logs)));
}

// The last instruction that the number alone leads to, and that needs nothing from those before it.
[[gnu::noinline]] const sock_filter* Filter::find_start(u32 number) const {
  const sock_filter* start = code_.data();
  u32 accumulator = 0;
  for (const sock_filter* next = start;; next++) {
    if (next->code == kLoadWord || next->code == (BPF_RET | BPF_K)) start = next;
    if (next->code == kLoadWord && next->k <= kArchitecture) {
      accumulator = next->k == kNumber ? number : AUDIT_ARCH_X86_64;
    } else if (BPF_CLASS(next->code) == BPF_JMP && BPF_SRC(next->code) == BPF_K) {
      next += distance_of(*next, accumulator, next->k);
    } else {
      return start;
    }
  }
}

[[gnu::noinline]] u32 Filter::run(const sock_filter* next, const TrapFrame& call) {
  if (next == code_.data() && call.code < starts_.size()) {
    next = find_start(call.code);
    if (next != code_.data()) starts_[call.code].store(next - code_.data(), relaxed);
  }
  u32 accumulator = 0, index = 0;
  std::array<u32, BPF_MEMWORDS> memory;
  for (;; next++) {
    u32 k = next->k;
    switch (next->code) {
      case kLoadWord: accumulator = word_at(k, call); continue;
      case BPF_LD | BPF_IMM: accumulator = k; continue;
      case BPF_LDX | BPF_IMM: index = k; continue;
      case BPF_LD | BPF_LEN: accumulator = sizeof(seccomp_data); continue;
      case BPF_LDX | BPF_LEN: index = sizeof(seccomp_data); continue;
      case BPF_LD | BPF_MEM: accumulator = memory[k]; continue;
      case BPF_LDX | BPF_MEM: index = memory[k]; continue;
      case BPF_ST: memory[k] = accumulator; continue;
      case BPF_STX: memory[k] = index; continue;
      case BPF_MISC | BPF_TAX: index = accumulator; continue;
      case BPF_MISC | BPF_TXA: accumulator = index; continue;
      case BPF_JMP | BPF_JEQ | BPF_K: next += accumulator == k ? next->jt : next->jf; continue;
      case BPF_RET | BPF_K: return k;
      case BPF_RET | BPF_A: return accumulator;
    }
    u32 operand = BPF_SRC(next->code) == BPF_X ? index : k;
    if (BPF_CLASS(next->code) == BPF_JMP) {
      next += distance_of(*next, accumulator, operand);
    } else if (BPF_OP(next->code) == BPF_DIV && operand == 0) {
      return SECCOMP_RET_KILL_THREAD;
    } else {
      accumulator = compute(BPF_OP(next->code), accumulator, operand);
    }
  }
}
