// The console's hardware, below the terminal, and the kernel's log.
#pragma once

#include "kernel/dev/console/serial.hh"
#include "kernel/lib/format.hh"

namespace console {
void start();
// Sends the bytes as they are, and returns when the hardware has taken them.
void write(std::string_view bytes);
// For a panic or an NMI: takes no lock, and puts a carriage return before each newline.
class Urgent final : public TextSink {
  void append(std::string_view text) override;
};
void flush();
// These change the serial line between two writes, the kernel's own included.
void configure(const serial::Line& line);
void set_break(bool on);
// `receive` is called from the interrupt handler, for each byte typed.
void start_input(void (*receive)(char, serial::Damage));
}  // namespace console

// Each adds one line to the log. Warnings reach the console even after the boot option `quiet`.
[[gnu::format(printf, 1, 2)]] void log_info(const char* format, ...);
[[gnu::format(printf, 1, 2)]] void log_warning(const char* format, ...);

// The most recent lines, as dmesg shows them.
inline constexpr size_t kLogCapacity = 16384;
void read_log(TextSink& sink);
