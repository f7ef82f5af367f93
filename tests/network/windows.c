/* Opens and closes mtrace's windows in turn, at each byte of its input, which it then echoes. */
#include <unistd.h>

#include "../../libc/include/abel/marker.h"

int main(void) {
  char byte;
  for (int count = 0; read(STDIN_FILENO, &byte, 1) == 1; count++) {
    if (count % 2 == 0) {
      ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
    } else {
      ABEL_MARK(ABEL_MARK_WINDOW_END);
    }
    if (write(STDOUT_FILENO, &byte, 1) != 1) return 1;
  }
  return 0;
}
