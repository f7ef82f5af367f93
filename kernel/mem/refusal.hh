// How a system call learns that it failed for want of memory, and so is worth trying again.
#pragma once

// Whether this core has refused an allocation since it was last asked. A refusal requests
// attention.
bool take_refusal();
void note_refusal();
