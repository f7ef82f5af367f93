#pragma once

// Logs what boot found: the processors, the memory, the interrupt mode and the clock.
void log_machine_summary();
