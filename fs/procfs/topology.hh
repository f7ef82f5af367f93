// How /proc and /sys describe the machine's cores, sockets and NUMA nodes.
#pragma once

#include "fs/procfs/tree.hh"

namespace proc {

// The numbers below `end` for which `included` holds, as ranges such as 0-3,8.
void print_ranges(TextSink& text, unsigned end, auto included) {
  const char* separator = "";
  for (unsigned number = 0; number < end; number++) {
    if (!included(number)) continue;
    unsigned first = number;
    while (number + 1 < end && included(number + 1)) number++;
    text.print("%s%u", std::exchange(separator, ","), first);
    if (number != first) text.print("-%u", number);
  }
}

// The same as a mask in hexadecimal, with a comma after every 32 bits.
void print_mask(TextSink& text, unsigned end, auto included) {
  for (unsigned digit = (end + 3) / 4; digit-- > 0;) {
    unsigned bits = 0;
    for (unsigned number = 4 * digit; number < std::min(4 * digit + 4, end); number++)
      bits |= included(number) << number % 4;
    text.print("%x%s", bits, digit > 0 && digit % 8 == 0 ? "," : "");
  }
}

// The lines of /proc/cpuinfo that say where a core is.
void print_place(TextSink& text, unsigned core);

// The directories cpu and node of /sys/devices/system.
extern const std::array<Entry, 6> kCoreSummary;
extern const std::array<Entry, 5> kNodeSummary;
extern const Series kEachCore, kEachNode, kEachCache;

}  // namespace proc
