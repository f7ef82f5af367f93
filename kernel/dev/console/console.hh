// The console's hardware, below the terminal.
#pragma once

#include "kernel/dev/console/serial.hh"
#include "kernel/log/log.hh"

namespace console {
void start();
// Sends the bytes as they are, and returns when the hardware has taken them.
void write(std::string_view bytes);
void flush();
// These change the serial line between two writes, the kernel's own included.
void configure(const serial::Line& line);
void set_break(bool on);
// `receive` is called from the interrupt handler, for each byte typed.
void start_input(void (*receive)(char, serial::Damage));
}  // namespace console
