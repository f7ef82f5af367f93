// How niceness divides a core. The run queues are plain round robins, so a thread with more than
// the usual weight runs for several ticks, and one with less gives time slices away.
#pragma once

class Thread;

// The running thread has had a tick of the core. This is a safe point.
void end_slice(Thread& thread);
