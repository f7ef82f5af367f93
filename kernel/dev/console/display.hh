// The screen that the boot loader left on, as a grid of characters: VGA text, or a framebuffer.
#pragma once

#include "kernel/lib/base.hh"

namespace display {

inline constexpr unsigned kMaxColumns = 160, kMaxRows = 64;

struct Size {
  unsigned columns, rows;
};
// Zero if there is no screen that this can drive.
Size size();

struct Cell {
  char character = 0;  // blank
  bool inverse = false;

  bool operator==(const Cell&) const = default;
};
// Video memory is slow, so this never reads it, and writes only a cell that changes.
void show(unsigned column, unsigned row, Cell cell);

// Whether there is a screen to show() things on. One above 4 GiB is out of reach early in boot.
bool start();

}  // namespace display
