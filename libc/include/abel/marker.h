/* Markers: messages from a guest program to the mtrace QEMU plugin.
 *
 * A marker is a long NOP whose displacement the plugin recognises, so it does
 * nothing on hardware and means the same on Abel and on Linux. */
#ifndef ABEL_MARKER_H
#define ABEL_MARKER_H

#define ABEL_MARKER_BASE 0x4abe1000
#define ABEL_WINDOW_NAME_MAX 200 /* bytes; a longer name is cut */

enum abel_marker {
  ABEL_MARK_WINDOW_BEGIN = 1,  /* a measured window opens, on every core */
  ABEL_MARK_WINDOW_END = 2,    /* and closes; windows are numbered from zero */
  ABEL_MARK_OPERATION = 3,     /* this core finished one unit of a benchmark's work */
  ABEL_MARK_CALL_BEGIN = 4,    /* this core starts one call of a commutativity test */
  ABEL_MARK_CALL_END = 5,      /* and has finished it */
  ABEL_MARK_COMMAND_BEGIN = 6, /* a traced command starts: one window, unless it marks its own */
  ABEL_MARK_COMMAND_END = 7,   /* and has exited */
  ABEL_MARK_TURN = 8,          /* the pause that follows waits for nothing */
  ABEL_MARK_COMMAND_SKIP = 9,  /* a command starts, but is hidden until COMMAND_BEGIN */
  ABEL_MARK_COMMAND_CUT = 10,  /* its time is up, and it is hidden until COMMAND_END */
  ABEL_MARK_NAME_ZERO = 11,    /* one bit of the next window's name, */
  ABEL_MARK_NAME_ONE = 12,     /* since a plugin can read neither registers nor memory */
};

#define ABEL_MARK(marker) \
  __asm__ volatile("nopl %c0(%%rax)" : : "i"(ABEL_MARKER_BASE + (marker)) : "memory")

/* Lets the next core run, in an emulator that runs them all on one thread. */
static inline void abel_take_turn(void) {
  ABEL_MARK(ABEL_MARK_TURN);
  __builtin_ia32_pause();
}

/* Names the next window that opens, on whichever core. */
static inline void abel_name_window(const char* name) {
  int length = 0;
  char byte;
  do {
    byte = length < ABEL_WINDOW_NAME_MAX ? name[length++] : '\0';
    for (int bit = 0; bit < 8; bit++) {
      if (byte & 1 << bit) {
        ABEL_MARK(ABEL_MARK_NAME_ONE);
      } else {
        ABEL_MARK(ABEL_MARK_NAME_ZERO);
      }
    }
  } while (byte);
}

#endif
