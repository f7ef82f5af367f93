// Running for too long without a safe point.
//
// A stretch is measured in instructions, by the time stamp counter. That counts them only under
// QEMU's -icount shift=0, and with one core, so on any other machine nothing is measured. The check
// is made wherever another checker is called, so the backtrace usually shows the loop at fault.
#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/check/checkers.hh"

namespace checker {
namespace {

constexpr u64 kLongestStretch = 500'000;

std::atomic<bool> has_started;
// These are used only if there is one core.
bool is_timing;
u64 began_at, paused_at;
unsigned pauses;

// A real clock would not give a loop's exact length, time after time.
bool timestamps_count_instructions() {
  constexpr u64 kSlack = 32;
  return std::ranges::all_of(std::array<u64, 3>{1000, 10'000, 100'000}, [](u64 turns) {
    u64 start = cpu::timestamp(), left = turns;
    asm volatile("1: dec %0; jnz 1b" : "+r"(left));
    return cpu::timestamp() - start - 2 * turns < kSlack;
  });
}

}  // namespace

void start_timing_stretches() {
  if (has_started.load(relaxed) || has_started.exchange(true)) return;
  is_timing = core_count() == 1 && timestamps_count_instructions();
}

void begin_stretch() {
  if (is_timing) began_at = cpu::timestamp();
}

void check_stretch() {
  u64 length = is_timing && pauses == 0 ? cpu::timestamp() - began_at : 0;
  if (length <= kLongestStretch) return;
  is_timing = false;
  panic("no safe point for %lu instructions", length);
}

Untimed::Untimed() {
  check_stretch();
  if (is_timing && pauses++ == 0) paused_at = cpu::timestamp();
}

Untimed::~Untimed() {
  if (is_timing && --pauses == 0) began_at += cpu::timestamp() - paused_at;
}

}  // namespace checker
