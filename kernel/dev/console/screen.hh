// The console on the machine's own screen: as much of a VT102 as a shell, top and vi need.
#pragma once

#include "kernel/lib/base.hh"

namespace screen {

// The rest does nothing if this found no screen.
void start();
bool present();
// The caller keeps cores apart. Writing changes only the text in memory. Drawing is slow, so it
// goes a row at a time, and returns false once the screen is up to date.
void write(std::string_view bytes);
bool draw_some();

}  // namespace screen
