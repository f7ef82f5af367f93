// Errors that the hardware has found in itself.
#pragma once

// Panics, with the contents of each of this core's banks that records an error.
[[noreturn]] void report_machine_check();
