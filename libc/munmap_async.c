#include <abel.h>
#include <sys/mman.h>

#include "kernel.h"

int munmap_async(void* address, size_t length) {
  long result = native_call(ABEL_SYS_munmap_async, (long)address, (long)length, 0);
  return result == -ENOSYS ? munmap(address, length) : c_result(result);
}
