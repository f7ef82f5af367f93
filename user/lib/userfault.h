/* The requests of a userfaultfd. Each returns what ioctl does. */
#ifndef USER_LIB_USERFAULT_H
#define USER_LIB_USERFAULT_H

#include <sys/ioctl.h>

#include <linux/userfaultfd.h>

#define BYTES(start, size) ((struct uffdio_range){(unsigned long)(start), size})

static inline int agree_on_features(int fd, unsigned long features) {
  return ioctl(fd, (int)UFFDIO_API, &(struct uffdio_api){UFFD_API, features, 0});
}
static inline int watch_missing(int fd, void* start, long size) {
  return ioctl(fd, (int)UFFDIO_REGISTER,
               &(struct uffdio_register){BYTES(start, size), UFFDIO_REGISTER_MODE_MISSING, 0});
}
static inline int unwatch(int fd, void* start, long size) {
  return ioctl(fd, (int)UFFDIO_UNREGISTER, &BYTES(start, size));
}
static inline int supply(int fd, void* start, const void* source, long size, int mode) {
  return ioctl(fd, (int)UFFDIO_COPY,
               &(struct uffdio_copy){(unsigned long)start, (unsigned long)source, size, mode, 0});
}
static inline int supply_zeros(int fd, void* start, long size) {
  return ioctl(fd, (int)UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){BYTES(start, size), 0, 0});
}

#endif
