// The speeds of a line, as numbers and as the codes among its control modes.
#pragma once

#include <asm/termbits.h>

#include "kernel/lib/base.hh"

inline constexpr speed_t kSpeeds[] = {
    0,      50,     75,      110,     134,     150,     200,     300,     600,     1200,   1800,
    2400,   4800,   9600,    19200,   38400,   0,       57600,   115200,  230400,  460800, 500000,
    576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
inline constexpr size_t kPlainCodes = 16;  // those without CBAUDEX

// BOTHER if it has none.
inline tcflag_t code_of_speed(speed_t speed) {
  size_t index = std::ranges::find(kSpeeds, speed) - kSpeeds;
  if (index == std::size(kSpeeds)) return BOTHER;
  return index < kPlainCodes ? index : CBAUDEX | (index - kPlainCodes);
}

// Fills in the numeric speeds of a termios2 from the codes among its control modes.
inline termios2 with_speeds(termios2 settings) {
  auto speed = [](tcflag_t code, speed_t other) {
    return code == BOTHER ? other : kSpeeds[(code & ~CBAUDEX) + (code & CBAUDEX ? kPlainCodes : 0)];
  };
  tcflag_t input_code = settings.c_cflag >> IBSHIFT & CBAUD;
  settings.c_ospeed = speed(settings.c_cflag & CBAUD, settings.c_ospeed);
  settings.c_ispeed = input_code ? speed(input_code, settings.c_ispeed) : settings.c_ospeed;
  return settings;
}
