#include "kernel.h"

#include <abel.h>

_Atomic enum kernel abel_kernel;

bool abel_is_native(void) {
  if (abel_kernel == KERNEL_UNKNOWN && native_call(ABEL_SYS_fstatx, -1, 0, 0) != -ENOSYS) {
    abel_kernel = KERNEL_ABEL;
  }
  return abel_kernel == KERNEL_ABEL;
}
