// A PS/2 keyboard with the US layout, which firmware may also make of a USB one.
#pragma once

namespace keyboard {

// Does nothing if there is no controller. Keys arrive as a VT102 would send them.
void start_input(void (*receive)(char));

}  // namespace keyboard
