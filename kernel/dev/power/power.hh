// Stopping the machine.
#pragma once

[[noreturn]] void power_off();
[[noreturn]] void reset_machine();
[[noreturn]] void halt_machine();
