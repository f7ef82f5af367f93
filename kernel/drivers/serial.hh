// A 16550 serial port. The boot option console=ttyS1,9600 chooses it and its speed.
#pragma once

#include "kernel/lib/base.hh"

namespace serial {

// The rest do nothing if this found no port.
void start();
// The caller keeps writers apart.
void write(std::string_view bytes);
// Waits until the last bit has left.
void flush();
void start_input(void (*receive)(char));

}  // namespace serial
