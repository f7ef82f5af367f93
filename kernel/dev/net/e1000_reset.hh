// Taking one of Intel's gigabit cards over from the firmware, which may have left it running.
#pragma once

#include "kernel/dev/pci/pci.hh"

namespace e1000 {

// Leaves it idle, with its interrupts masked and its link coming up.
Result<> reset(const pci::Function& function, volatile u32* registers);

}  // namespace e1000
