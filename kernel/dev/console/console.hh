// The console's hardware, below the terminal: a serial port, and a screen with its keyboard.
#pragma once

#include "kernel/dev/console/serial.hh"
#include "kernel/lib/result.hh"
#include "kernel/log/log.hh"

namespace console {

// Between these two, output is not queued, but sent at once. Boot calls the first again when it can
// reach devices and tables above 4 GiB, and it returns whether it found a new device.
bool start();
// `receive` is called for each byte typed, and must not sleep. `on_room` is called from the
// console's thread when room() may have grown. Both may write to the console.
void start_terminal(void (*receive)(char, serial::Damage), void (*on_room)());

// Queues the bytes as they are, and never waits. The terminal keeps within room(), which leaves
// space for the log.
void write(std::string_view bytes);
size_t room();
size_t bytes_queued();
// Drops what the terminal has queued since the log's last line.
void discard();

// Sleeps until the last bit has left. It fails with ERESTARTSYS.
Result<> drain();
// The same for a machine that is stopping. It holds the core meanwhile.
void flush();

// These take effect at once, whatever is queued.
void configure(const serial::Line& line);
void set_break(bool on);

}  // namespace console
