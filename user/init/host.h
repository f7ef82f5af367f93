/* The link to the host that runs a job; tools/abel/guest/ports.py is its other end.
 *
 * Output goes through a virtio port, in packets: a channel, a size in three bytes with the least
 * significant first, and the data. Input comes through another, as it is. A machine without the
 * ports, or a kernel without their driver, sends frames over the console and has no input. */
#ifndef INIT_HOST_H
#define INIT_HOST_H

#include <stddef.h>

#include "frame.h"

/* The most that Linux's driver takes in one write. */
struct packet {
  unsigned char header[4];
  unsigned char data[(32 << 10) - 4];
};

/* Returns the port that brings standard input, which does not block, or -1. */
int connect_to_host(void);

/* Sends the first `size` bytes of the packet's data. */
void send_to_host(enum channel channel, struct packet* packet, size_t size);

/* Sends the job's status, and returns once powering off would lose nothing. */
void take_leave_of_host(unsigned char status);

#endif
