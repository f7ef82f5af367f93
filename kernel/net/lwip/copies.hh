// Many copies of one unpatched lwIP.
//
// lwIP keeps its state in globals and statics. It is compiled as position-independent code, which
// finds them at a fixed distance from the instruction pointer. So the same pages of code, mapped at
// a new address with fresh pages of data after them, are an independent stack. The original in the
// kernel's image only supplies the symbols, and can be neither run nor written.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/lib/result.hh"

namespace lwip {

// At boot. Returns how far the copy lies from the original.
Result<u64> make_copy(unsigned number);

// That distance, for the copy that this core has entered.
extern PerCore<u64> copy_distance;

// That copy's own function or variable:  own(tcp_output)(pcb);  own(tcp_ticks)++;
template <class T>
T& own(T& original) {
  return *reinterpret_cast<T*>(reinterpret_cast<u64>(&original) + copy_distance.get());
}

}  // namespace lwip
