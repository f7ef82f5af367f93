/* A command is one window, unless it marks windows of its own. mtrace-run may hide the start and
 * the end of a command, and a window that reaches into a hidden part is clipped. */
#include "window.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

bool window_open;

static const struct mode* mode;
static FILE* output;

static bool hidden;
static bool inside_marks; /* the program has begun a window, hidden or not, and not ended it */

static struct {
  bool marked; /* otherwise it is a whole command, which has marked none so far */
  bool clipped;
  uint64_t operations;
} window;

static char marked_name[ABEL_WINDOW_NAME_MAX + 1];
static char next_name[ABEL_WINDOW_NAME_MAX + 1];
static size_t name_bits; /* received so far, of a name that has not yet reached its null */

static void receive_name_bit(bool bit) {
  if (name_bits == 0) memset(next_name, 0, sizeof next_name);
  char* byte = &next_name[name_bits / CHAR_BIT];
  *byte = (char)(*byte | bit << name_bits++ % CHAR_BIT);
  if (name_bits % CHAR_BIT != 0) return;
  if (byte == next_name + ABEL_WINDOW_NAME_MAX) *byte = '\0';
  if (*byte == '\0') name_bits = 0;
}

static void take_next_name(void) {
  g_strlcpy(marked_name, next_name, sizeof marked_name);
  next_name[0] = '\0';
  name_bits = 0;
}

static void print_string(const char* bytes) {
  g_autofree char* text = g_utf8_make_valid(bytes, -1);
  fputc('"', output);
  for (const unsigned char* byte = (unsigned char*)text; *byte; byte++) {
    if (*byte < ' ' || *byte == '"' || *byte == '\\') {
      fprintf(output, "\\u%04x", *byte);
    } else {
      fputc(*byte, output);
    }
  }
  fputc('"', output);
}

static const char* truth(bool value) { return value ? "true" : "false"; }

static void close_window(bool finished) {
  if (!window_open) return;
  window_open = false;
  qemu_plugin_outs("mtrace: a window closes\n");
  fputs("{\"name\":", output);
  print_string(window.marked ? marked_name : "");
  fprintf(output, ",\"finished\":%s,\"marked\":%s,\"clipped\":%s,\"operations\":%" PRIu64,
          truth(finished), truth(window.marked), truth(window.clipped), window.operations);
  mode->report(output);
  fputs("}\n", output);
  if (fflush(output) != 0) fail("cannot write the results: %s", strerror(errno));
}

/* A marked window left open is reported all the same, so that the later ones keep their numbers. */
static void make_way(void) {
  if (window.marked) close_window(false);
  window_open = inside_marks = false;
}

static void open_window(bool clipped) {
  window.marked = inside_marks;
  window.clipped = clipped;
  window.operations = 0;
  mode->begin();
  qemu_plugin_outs("mtrace: a window opens\n");
  window_open = true;
}

static void begin_command(void) {
  if (!hidden) make_way();
  open_window(hidden);
  hidden = false;
}

static void begin_marked_window(void) {
  make_way();
  take_next_name();
  inside_marks = true;
  if (!hidden) open_window(false);
}

void marker_executed(unsigned core, void* site) {
  const enum abel_marker marker = ((const struct site*)site)->operand;
  switch (marker) {
    case ABEL_MARK_COMMAND_SKIP:
      make_way();
      hidden = true;
      return;
    case ABEL_MARK_COMMAND_BEGIN: begin_command(); return;
    case ABEL_MARK_COMMAND_CUT:
      window.clipped = hidden = true;
      close_window(true);
      return;
    case ABEL_MARK_COMMAND_END:
      close_window(!window.marked);
      take_next_name();
      hidden = inside_marks = false;
      return;
    case ABEL_MARK_WINDOW_BEGIN: begin_marked_window(); return;
    case ABEL_MARK_WINDOW_END:
      close_window(true);
      inside_marks = false;
      return;
    case ABEL_MARK_NAME_ZERO: receive_name_bit(false); return;
    case ABEL_MARK_NAME_ONE: receive_name_bit(true); return;
    case ABEL_MARK_OPERATION: window.operations++; break;
    default: break;
  }
  if (window_open && mode->mark) mode->mark(running_core(core), marker);
}

void abandon_window(void) { close_window(false); }

void report_windows_to(FILE* file, const struct mode* reporter) {
  output = file;
  mode = reporter;
}
