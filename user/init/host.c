#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

#define INPUT_PORT "/dev/vport*p1"
#define OUTPUT_PORT "/dev/vport*p2"
#define LINUX_DEVICE "/sys/bus/virtio/drivers/virtio_console/virtio*"
/* Present if QEMU may hold output back, and the host will say when it has it all. */
#define RECEIPT_FILE "/etc/job-awaits-receipt"

enum { PAUSE_MICROSECONDS = 1000, MOST_PAUSES = 10000 };

static int output_port = -1;
static bool awaits_receipt;

static bool exists(const char* pattern) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return false;
  globfree(&found);
  return true;
}

/* Returns -1 if there is no such port. */
static int open_port(const char* pattern, int flags) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return -1;
  int port = open(found.gl_pathv[0], flags | O_RDWR | O_CLOEXEC);
  if (port < 0) fail(found.gl_pathv[0]);
  globfree(&found);

  /* Until the driver hears that the host is there, a read would find the end of the file. */
  for (struct pollfd state = {port, POLLOUT, 0}; poll(&state, 1, 0), !(state.revents & POLLOUT);) {
    usleep(PAUSE_MICROSECONDS);
  }
  return port;
}

static void write_to_port(const unsigned char* data, size_t size) {
  while (size > 0) {
    ssize_t written = write(output_port, data, size);
    if (written >= 0) {
      data += written;
      size -= (size_t)written;
    } else if (errno == ENOMEM) { /* Linux allocates a buffer for each write */
      usleep(PAUSE_MICROSECONDS);
    } else {
      fail("writing to the host");
    }
  }
}

static void send_byte(enum channel channel, unsigned char byte) {
  if (output_port < 0) {
    send_frames(channel, &byte, 1);
    return;
  }
  const unsigned char packet[] = {channel, 1, 0, 0, byte};
  write_to_port(packet, sizeof packet);
}

int connect_to_host(void) {
  /* Linux adds the ports in the background, in order. */
  for (int i = 0; i < MOST_PAUSES && !exists(OUTPUT_PORT) && exists(LINUX_DEVICE); i++) {
    usleep(PAUSE_MICROSECONDS);
  }
  output_port = open_port(OUTPUT_PORT, 0);
  awaits_receipt = output_port >= 0 && exists(RECEIPT_FILE);
  int input_port = open_port(INPUT_PORT, O_NONBLOCK);
  if (input_port >= 0) send_byte(CHANNEL_READY, 0);
  return input_port;
}

void send_to_host(enum channel channel, struct packet* packet, size_t size) {
  if (output_port < 0) {
    send_frames(channel, packet->data, size);
    return;
  }
  const unsigned char header[] = {channel, size, size >> 8, size >> 16};
  memcpy(packet->header, header, sizeof header);
  write_to_port((const unsigned char*)packet, sizeof header + size);
}

void take_leave_of_host(unsigned char status) {
  send_byte(CHANNEL_STATUS, status);
  char receipt = 0;
  if (awaits_receipt && read(output_port, &receipt, 1) < 0) {
    fail("the host's receipt");
  }
}
