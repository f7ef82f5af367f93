// A 16550 serial port. The boot option console=ttyS1,9600 chooses it and its speed.
#pragma once

#include "kernel/lib/base.hh"

namespace serial {

inline constexpr u32 kTopSpeed = 115200;

// The rest do nothing if this found no port.
void start();
// The caller keeps writers apart.
void write(std::string_view bytes);
// Waits until the last bit has left.
void flush();
enum class Damage : u8 { kNone, kBreak, kParityOrFraming };
void start_input(void (*receive)(char, Damage));

struct Line {
  u32 speed = kTopSpeed;
  u8 data_bits = 8;
  bool two_stop_bits = false;
  bool parity = false, odd_parity = false, fixed_parity = false;
  bool waits_for_cts = false;
  bool operator==(const Line&) const = default;
};
// The caller keeps these apart from writers. The speed is from 2 to kTopSpeed.
const Line& line();
void configure(const Line& wanted);
void set_break(bool on);

// In the bits of TIOCMGET. Only DTR and RTS can be changed.
int modem_lines();
void change_modem_lines(int mask, int values);

}  // namespace serial
