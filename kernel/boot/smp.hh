// Starting the other processors.
#pragma once

// Each that answers gets the next core number, and waits. The boot option `maxcpus` is a limit.
void start_other_cores();
// Lets them go on, to `run`.
void release_other_cores(void (*run)());
