// Choosing among the processor's optional means, by CPUID and the boot line.
#pragma once

#include "kernel/arch/firmware/topology.hh"

// On the boot core, before the next.
void choose_processor_features();
// On each core, as it starts.
void enable_processor_features(const Processor& processor);
