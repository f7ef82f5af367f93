// A PS/2 keyboard with the US layout, which firmware may also make of a USB one.
#pragma once

namespace keyboard {

// Does nothing if there is no controller. Keys arrive as a VT102 would send them.
void start_input(void (*receive)(char));
// Takes the keys that wait, unless the interrupt is known to work. Returns whether to call again.
bool poll();

}  // namespace keyboard
