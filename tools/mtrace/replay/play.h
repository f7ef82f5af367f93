/* Plays the cores' events. */
#ifndef MTRACE_REPLAY_PLAY_H
#define MTRACE_REPLAY_PLAY_H

#include <stdbool.h>

/* Cores that are `independent` follow no other. Each starts again at its end, so that slower ones
 * never have the machine to themselves, until all have finished once. */
void play(bool independent);

#endif
