// Timers that are read as files.
#pragma once

// The wall clock has been set: moves the timers that wait for a time on it.
void retime_timer_files();
