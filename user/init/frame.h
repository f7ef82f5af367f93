/* Frames carry a job's output and exit status over the console, to tools/abel/guest/frames.py.
 *
 * A frame is a channel byte, then the data as digits of six bits (0x80 to 0xbf, in the order of
 * base64), then 0xff. No byte of it is ASCII, so the terminal translates none, and the host can
 * pick out a kernel message even if it lands in the middle of a frame. */
#ifndef INIT_FRAME_H
#define INIT_FRAME_H

#include <stddef.h>

enum channel {
  CHANNEL_STDOUT = 0xf8,
  CHANNEL_STDERR = 0xf9,
  CHANNEL_STATUS = 0xfa,
  CHANNEL_FILES = 0xfb,
  CHANNEL_READY = 0xfc, /* for input, and so never in a frame */
};

void send_frames(enum channel channel, const unsigned char* data, size_t size);

#endif
