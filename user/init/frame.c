#include "frame.h"

#include <errno.h>
#include <unistd.h>

enum {
  FRAME_CAPACITY = 3072,
  DIGIT_BITS = 6,
  DIGIT_MASK = 0x3f,
  DIGIT_TAG = 0x80,
  FRAME_END = 0xff
};

static void write_console(const unsigned char* data, size_t size) {
  while (size > 0) {
    ssize_t written = write(STDOUT_FILENO, data, size);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return;
    data += written;
    size -= (size_t)written;
  }
}

static void send_frame(enum channel channel, const unsigned char* data, size_t size) {
  unsigned char frame[1 + FRAME_CAPACITY / 3 * 4 + 1];
  size_t length = 0;
  unsigned bits = 0;
  unsigned bit_count = 0;

  frame[length++] = channel;
  for (size_t i = 0; i < size; i++) {
    bits = bits << 8 | data[i];
    for (bit_count += 8; bit_count >= DIGIT_BITS; bit_count -= DIGIT_BITS) {
      frame[length++] = DIGIT_TAG | (bits >> (bit_count - DIGIT_BITS) & DIGIT_MASK);
    }
  }
  if (bit_count > 0) frame[length++] = DIGIT_TAG | (bits << (DIGIT_BITS - bit_count) & DIGIT_MASK);
  frame[length++] = FRAME_END;
  write_console(frame, length);
}

void send_frames(enum channel channel, const unsigned char* data, size_t size) {
  for (; size > FRAME_CAPACITY; data += FRAME_CAPACITY, size -= FRAME_CAPACITY) {
    send_frame(channel, data, FRAME_CAPACITY);
  }
  send_frame(channel, data, size);
}
