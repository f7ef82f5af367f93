// The console on the machine's own screen: as much of a VT102 as a shell, top and vi need.
#pragma once

#include "kernel/lib/base.hh"

namespace screen {

// The rest does nothing if this found no screen.
void start();
bool present();
// The caller keeps writers apart.
void write(std::string_view bytes);

}  // namespace screen
