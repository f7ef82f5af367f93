#pragma once

// Registers /dev/ktrace.
void add_trace_device();
