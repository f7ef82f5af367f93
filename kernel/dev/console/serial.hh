// A 16550 serial port.
#pragma once

#include "kernel/lib/base.hh"
#include "kernel/time/clock.hh"

namespace serial {

inline constexpr u32 kTopSpeed = 115200;

// Returns whether it took up a port, as a second call does if it finds a better one. Without one
// the rest do nothing. The caller keeps cores apart.
bool start();
// Says which it is, and warns of boot options that could not be obeyed.
void log_choice();
bool is_present();
// How soon to offer it more, when it has refused some and no interrupt can be expected. The boot
// option serial_pace=MICROSECONDS sets the least time from one byte to the next.
Nanoseconds polling_interval();

// For a machine that is starting or stopping. The second waits until the last bit has left.
void write_polling(std::string_view bytes);
void flush_polling();

// Takes as many of the bytes as the port can take at once, which may be none.
size_t try_write(std::string_view bytes);
// Whether the last bit has left.
bool is_idle();

enum class Damage : u8 { kNone, kBreak, kParityOrFraming };
struct Received {
  char byte;
  Damage damage;
};
std::optional<Received> try_read();

// If the port's interrupt works, `handler` runs once to show it, and then when a byte has come. It
// ends by calling interrupt_when_empty().
void start_interrupts(void (*handler)());
// Says whether it should also run when the port can take more. Returns whether it will.
bool interrupt_when_empty(bool wanted);

struct Line {
  u32 speed = kTopSpeed;
  u8 data_bits = 8;
  bool two_stop_bits = false;
  bool parity = false, odd_parity = false, fixed_parity = false;
  bool waits_for_cts = false;
  bool operator==(const Line&) const = default;
};
// The speed is from 2 to kTopSpeed.
const Line& line();
void configure(const Line& wanted);
void set_break(bool on);

// In the bits of TIOCMGET. Only DTR and RTS can be changed.
int modem_lines();
void change_modem_lines(int mask, int values);

}  // namespace serial
